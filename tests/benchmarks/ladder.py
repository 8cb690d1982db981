"""The accuracy ladder on Fashion-MNIST, with each rung's time an image. Run train_networks first.

What is slow to fit is kept in the work folder; delete a file there to fit it again.
"""

import json
from functools import partial

import numpy as np
from skimage.feature import hog
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from limner.drawing.style import FAINT, FOR, INK, MUTED, styled_figure
from limner.images.framing import Framing
from limner_exporter.datasets import read_dataset
from limner_exporter.fitting.clustering import class_centres
from limner_exporter.fitting.geometry import feature_runner
from limner_exporter.recipe import PRESETS, Recipe
from tests.benchmarks.measuring import WORK, one_thread, side_by_side, table, timed
from tests.support.environment import ROOT, limner

TRAIN, TEST = (read_dataset("fashion-mnist", part) for part in ("train", "test"))
FIRST = TRAIN.take(np.arange(20_000))
EXPORTS = {
    "limner classic": ["--preset=classic", "--limit=20000"],
    "limner balanced, nearest vote": ["--mirror", "--vote=nearest"],
    "limner accurate, nearest vote": ["--mirror", "--vote=nearest", "--preset=accurate"],
    "limner balanced": ["--mirror"],
    "limner accurate": ["--mirror", "--preset=accurate"],
}
TWO_CONV = "Two-convolution network"


def kept(name, measure):
    path = WORK / f"{name}.json"
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def graph(path):
    run = one_thread(path)
    return lambda images: run(images)[0]


def prototype_rung(features, each, standardise=True, epsilon=None):
    """The classic head, in NumPy, on any features. With one mean a class, it goes by distance."""
    known = np.concatenate([features(part) for part in np.array_split(FIRST.images, 300)])
    mean, deviation = (known.mean(0), known.std(0) + 1e-6) if standardise else (0, 1)
    known = (known - mean) / deviation
    centres = class_centres(known, FIRST.classes, np.full(10, each), seed=0)[0]
    lengths = (centres**2).sum(1)

    def compare(z):
        dots = z @ centres.T
        return dots, (z**2).sum(1, keepdims=True) - 2 * dots + lengths

    epsilon = epsilon or np.median(compare(known)[1]) / 10

    def scores(images):
        dots, distances = compare((features(images) - mean) / deviation)
        return (
            -distances
            if each == 1
            else ((dots + 0.5) ** 2 / (distances + epsilon)).reshape(-1, 10, each).max(2)
        )

    return scores


def hog_and_svc():
    def described(images):
        return np.array([hog(image, 9, (4, 4), (2, 2)) for image in images])

    machine, fit_seconds = timed(lambda: SVC(C=10).fit(described(TRAIN.images), TRAIN.classes))
    guesses, seconds = timed(lambda: machine.predict(described(TEST.images)))
    return {
        "accuracy": np.mean(guesses == TEST.classes),
        "seconds": seconds / len(TEST),
        "fit": fit_seconds,
    }


def draw(rungs):
    with styled_figure(8.4, 4.4, str(ROOT / "docs/ladder.png"), layout="constrained") as figure:
        left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
        names, (accuracies, seconds) = list(rungs), np.transpose(list(rungs.values()))
        colours = [FOR if name.startswith("limner") else MUTED for name in names]
        for axes, values, text in (
            (left, accuracies * 100, "{:.1f}"),
            (right, seconds * 1e6, "{:,.0f}"),
        ):
            axes.scatter(values, names, 45, colours, zorder=2)
            axes.grid(axis="y", color=FAINT, linewidth=0.5)
            axes.tick_params(axis="y", length=0, labelcolor=INK)
            for name, value in zip(names, values, strict=True):
                axes.annotate(
                    text.format(value),
                    (value, name),
                    (8, 0),
                    textcoords="offset points",
                    va="center",
                    backgroundcolor="white",
                    zorder=1.9,
                )
        left.set(xlabel="Fashion-MNIST test accuracy, %", xlim=(74, 98))
        right.set(xlabel="µs an image (batch 64, one thread)", xscale="log", xlim=(1, 200_000))
        right.set_xticks([1, 100, 10_000], ["1", "100", "10,000"])
        right.minorticks_off()


def main():
    classic = feature_runner(Recipe(PRESETS["classic"], Framing("scene", 28, 28), 4, "nearest"))
    scorers = {
        "One mean a class": prototype_rung(classic._run, 1),
        "Prototypes on raw pixels": prototype_rung(
            lambda x: x.reshape(len(x), -1) / np.float32(255), 20, False, 0.05
        ),
        "Prototypes on a small CNN's features": prototype_rung(
            graph(WORK / "small-cnn-features.onnx"), 20
        ),
        "Small CNN": graph(WORK / "small-cnn.onnx"),
        TWO_CONV: graph(WORK / "two-conv.onnx"),
    }
    fits = {}
    for name, flags in EXPORTS.items():
        export = partial(limner, "export", "fashion-mnist", "-o", WORK / f"{name}.onnx", *flags)
        fits[name] = kept(name, lambda export=export: timed(export)[1])
        scorers[name] = graph(WORK / f"{name}.onnx")
    svc = kept("hog-svc", hog_and_svc)
    fits["HOG + SVC"] = svc["fit"]

    with threadpool_limits(1):
        times = side_by_side(
            {name: partial(scorer, TEST.images[:64]) for name, scorer in scorers.items()}, rounds=30
        )
    rungs = {"HOG + SVC": (svc["accuracy"], svc["seconds"])}
    for name, scorer in scorers.items():
        scores = np.concatenate([scorer(part) for part in np.array_split(TEST.images, 157)])
        rungs[name] = np.mean(scores.argmax(1) == TEST.classes), times[name] / 64
    rungs = dict(sorted(rungs.items(), key=lambda rung: rung[1]))
    table(
        ["Rung", "Accuracy", "µs an image", "Speed against the two-convolution network", "Fit, s"],
        *(
            [
                name,
                f"{accuracy:.2%}",
                f"{seconds * 1e6:.1f}",
                f"{rungs[TWO_CONV][1] / seconds:.3g}x",
                f"{fits[name]:.0f}" if name in fits else "",
            ]
            for name, (accuracy, seconds) in rungs.items()
        ),
    )
    draw(rungs)


if __name__ == "__main__":
    main()
