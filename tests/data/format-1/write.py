"""Writes this folder's files. Run it with limner 0.1.0, the release of format 1."""

from pathlib import Path

import numpy as np

from limner import Model
from limner_exporter import export

HERE = Path(__file__).parent
SAMPLE = np.load(HERE.parent / "fashion-sample.npz")
KINDS = {
    "classic": {"preset": "classic"},
    "grey": {"prototypes": 60, "size": 28, "cell": 7, "smooth": 0},
    "nearest": {"prototypes": 30, "size": 28, "cell": 7, "vote": "nearest", "pictures": False},
    "colour": {"prototypes": 60, "size": 28, "cell": 14, "colour": True, "framing": "scene"},
}


def part(name, count, colour):
    rows = np.isin(SAMPLE[f"{name}_labels"], ["Bag", "Sneaker", "Trouser"])
    images = SAMPLE[f"{name}_images"][rows][:count]
    tints = np.random.default_rng(0).uniform(0.3, 1, (count, 1, 1, 3))
    tinted = (images[..., None] * tints).astype(np.uint8)
    return tinted if colour else images, SAMPLE[f"{name}_labels"][rows][:count]


for kind, settings in KINDS.items():
    export(*part("train", 45, kind == "colour"), HERE / f"{kind}.onnx", **settings)
    model, images = Model.load(HERE / f"{kind}.onnx"), part("test", 12, kind == "colour")[0]
    images[-1], images[-2] = 0, np.random.default_rng(0).integers(0, 256, images[0].shape)
    predictions, why = model.classify_batch(images), model.explain(images[0])
    np.savez_compressed(
        HERE / f"{kind}.npz",
        images=images,
        version=model.version,
        **{
            name: [str(getattr(prediction, name)) for prediction in predictions]
            for name in ("outcome", "label", "best_guess", "prototype")
        },
        confidence=[prediction.confidence for prediction in predictions],
        evidence=why.evidence,
        features=why.features,
        look_alikes=[match.prototype for match in why.look_alikes],
        pictures=[match.picture for match in why.look_alikes if match.picture is not None],
    )
