"""Robustness, declining, evidence and other people's data.

    python -m tests.benchmarks.quality FOLDER

FOLDER holds digits, omniglot, steel and cifar (each with train and test parts) and shoe-photos.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from limner import Model
from limner_exporter.datasets import read_dataset
from tests.benchmarks.measuring import WORK, table, timed
from tests.support.environment import limner
from tests.support.faithfulness import margins_lost
from tests.support.pictures import encoded, perturbations, photographed, shape

SETS = "digits", "omniglot", "steel", "cifar"


def main(folder):
    model, test, rng = (
        Model.load("fashion"),
        read_dataset("fashion-mnist", "test"),
        np.random.default_rng(0),
    )

    def row(name, images, labels=None):
        predictions = model.classify_batch(images)
        right = (
            ""
            if labels is None
            else f"{np.mean([p.best_guess for p in predictions] == labels):.2%}"
        )
        return name, right, f"{np.mean([bool(p.label) for p in predictions]):.1%}"

    shoes = read_dataset(folder / "shoe-photos", "test")
    static = rng.integers(0, 256, (1000, 28, 28), np.uint8)
    garments = {
        "clean": test.images,
        **perturbations(test.images, rng),
        "inverted pixels": ~test.images,
        "PNG, enlarged on a white canvas": [encoded(photographed(image)) for image in test.images],
    }
    strangers = {
        **{name: read_dataset(folder / name, "test").images for name in SETS},
        "uniform static": static,
        "clouds": gaussian_filter(static, 1.5, axes=(1, 2)),
        "drawn shapes": [shape(kind, rng) for kind in ("ring", "cross", "box") * 100],
        "upside-down garments": test.images[:1000, ::-1],
    }
    table(
        ["Input to `fashion`", "Right", "Answered"],
        *(
            row(name, images, np.array(test.labels)[test.classes])
            for name, images in garments.items()
        ),
        row("shoe photos", shoes.images, np.array(shoes.labels)[shoes.classes]),
        *(row(name, images) for name, images in strangers.items()),
    )
    table(
        ["Margin in", "Five cells of most evidence", "Five random cells", "Ratio"],
        *(
            [kind, f"{top:.3f}", f"{random:.3f}", f"{top / random:.1f}x"]
            for kind, (top, random) in margins_lost(model, test.images[:1000]).items()
        ),
    )

    rows = []
    for name in SETS:
        path = WORK / f"{name}.onnx"
        seconds = timed(lambda name=name, path=path: limner("export", folder / name, "-o", path))[1]
        figures, card = (
            json.loads(limner("evaluate", path, folder / name, "--json").stdout),
            Model.load(path).card,
        )
        choice = f"{card.framing.mode}, {card.framing.height} pixels, cell {card.recipe['cell']}"
        shares = (
            f"{figures[key]:.1%}" for key in ("accuracy", "coverage", "accuracy_when_answered")
        )
        rows.append([name, choice, *shares, f"{seconds:.0f}"])
    table(["Set", "Chosen", "Accuracy", "Answered", "Right when answered", "Export, s"], *rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
