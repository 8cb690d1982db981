"""Robustness, declining, evidence and other people's data.

    python -m tests.benchmarks.quality FOLDER [fashion] [sets] [new-class] [rare-class]

FOLDER holds shoe-photos, and each of SETS with train and test parts.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from limner import Model
from limner_exporter import export
from limner_exporter.datasets import read_dataset
from tests.benchmarks.measuring import WORK, table, timed
from tests.support.faithfulness import margins_lost
from tests.support.pictures import encoded, perturbations, photographed, shape

SETS = "digits", "omniglot", "steel", "cifar", "trash", "tiles"


def fashion(folder):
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
        **{name: read_dataset(folder / name, "test").images for name in SETS[:4]},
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


def exported(train, rows=None):
    """A model of those rows, with default settings."""
    train = train if rows is None else train.take(np.flatnonzero(rows))
    export(train.images, np.array(train.labels)[train.classes], WORK / "quality.onnx")
    return Model.load(WORK / "quality.onnx")


def marks(model, test, images=None):
    """Whether each test image is right, and whether it is answered."""
    predictions = model.classify_batch(images or test.images)
    guesses = np.array([prediction.best_guess for prediction in predictions])
    return guesses == np.array(test.labels)[test.classes], np.array(
        [bool(p.label) for p in predictions]
    )


def parts(folder):
    return read_dataset(folder, "train"), read_dataset(folder, "test")


def shares(*values):
    return [f"{np.mean(value):.1%}" for value in values]


def sets(folder):
    def row(name):
        train, test = parts(folder / name)
        model, seconds = timed(lambda: exported(train))
        (is_right, is_answered), held_out = marks(model, test), model.card.held_out
        turned = [np.rot90(Image.open(file)) for file in test.images]
        return [
            *(name, len(train), model.card.recipe["groups"], model.card.recipe["rotate"]),
            *shares(held_out["accuracy"], is_right, held_out["coverage"], is_answered),
            *shares(is_right[is_answered], *marks(model, test, turned)),
            *shares(held_out["new_class_answered"]),
            *(f"{model.seconds_an_image * 1e6:.0f}", f"{seconds:.0f}"),
        ]

    heading = ["Set", "Images", "Groups", "Turned", "Held out", "Test", "Answered, held out"]
    heading += ["Answered, test", "Right when answered", "Right at 90°", "Answered at 90°"]
    table([*heading, "New class answered", "µs an image", "Export, s"], *map(row, SETS))


def for_each_class(folder, measure, heading):
    for name in ("steel", "digits"):
        train, test = parts(folder / name)
        rows = [measure(train, test, index) for index in range(len(train.labels))]
        by_class = ([label, *shares(*row)] for label, row in zip(train.labels, rows, strict=True))
        table([name, *heading], *by_class, ["mean", *shares(*np.transpose(rows))])


def new_class(folder):
    def measure(train, test, left_out):
        model, is_new = exported(train, train.classes != left_out), test.classes == left_out
        is_answered = marks(model, test)[1]
        foretold = model.card.held_out["new_class_answered"]
        return is_answered[is_new].mean(), is_answered[~is_new].mean(), foretold

    for_each_class(folder, measure, ["Left out, answered", "Known, answered", "The card says"])


def rare_class(folder):
    def measure(train, test, rare):
        is_kept = train.classes != rare
        is_kept[np.random.default_rng(rare).choice(np.flatnonzero(~is_kept), 5, replace=False)] = 1
        (is_right, is_answered), is_rare = (
            marks(exported(train, is_kept), test),
            test.classes == rare,
        )
        is_given = is_right & is_answered
        return is_right[is_rare].mean(), is_given[is_rare].mean(), is_right[~is_rare].mean()

    for_each_class(folder, measure, ["Found", "Found and answered", "The others, right"])


if __name__ == "__main__":
    PARTS = {"fashion": fashion, "sets": sets, "new-class": new_class, "rare-class": rare_class}
    WORK.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Path(sys.argv[1]))
