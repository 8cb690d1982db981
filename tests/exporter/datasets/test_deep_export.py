import numpy as np
import pytest
from PIL import Image

from limner import Model
from limner.images.sources import file_or_pixels
from limner_exporter import export


def test_a_model_of_12_bit_files_keeps_dark_frames_dark(tmp_path, images):
    """Only brightness tells these classes apart, and a dark frame alone would pass for 8 bits."""
    frames = {
        label: (images[:8] / 255 * white).astype(np.uint16)
        for label, white in (("bright", 4095), ("dark", 250))
    }
    for label, pictures in frames.items():
        (tmp_path / "data" / label).mkdir(parents=True)
        for number, picture in enumerate(pictures):
            Image.fromarray(picture).save(tmp_path / f"data/{label}/{number}.tif")
    card = export(tmp_path / "data", output=tmp_path / "m.onnx", preset="classic", framing="scene")
    assert card.framing.bits == 12
    model, dark = Model.load(tmp_path / "m.onnx"), frames["dark"][0]
    for image in (tmp_path / "data/dark/0.tif", dark, dark.astype(float), file_or_pixels(dark)):
        explanation = model.explain(image)
        assert explanation.prediction.best_guess == "dark"
        assert explanation.framed.max() == pytest.approx(dark.max() / 16, abs=1)
