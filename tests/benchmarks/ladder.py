"""The accuracy ladder on Fashion-MNIST, with each rung's time an image. Run train_networks first.

`--all` adds the rungs that are slow to fit. They are kept in the work folder; delete a file there
to fit it again.
"""

import json
import os
import sys
from functools import partial

import numpy as np
from onnxruntime import quantization
from skimage.feature import hog
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from limner.drawing.colours import FAINT, FOR, INK, MUTED
from limner.drawing.style import styled_figure
from limner.images.framing import Framing
from limner.model.file import model_path
from limner_exporter.datasets import read_dataset
from limner_exporter.features.classic import Classic
from limner_exporter.features.feature_map import features_of
from limner_exporter.head.clustering import class_centres
from tests.benchmarks.measuring import WORK, one_thread, side_by_side, table, timed
from tests.support.environment import ROOT, limner

TRAIN, TEST = (read_dataset("fashion-mnist", part) for part in ("train", "test"))
FIRST = TRAIN.take(np.arange(20_000))
EXPORTS = {
    "limner balanced, nearest vote": ["--mirror", "--vote=nearest"],
    "limner accurate, nearest vote": ["--mirror", "--vote=nearest", "--preset=accurate"],
    "limner accurate": ["--mirror", "--preset=accurate"],
}
BASELINE = "Two-convolution network, 8 bits"


def kept(name, measure):
    path = WORK / f"{name}.json"
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def export(name):
    """Its CPU seconds, over all cores."""
    before = os.times()
    limner("export", "fashion-mnist", "-o", WORK / f"{name}.onnx", *EXPORTS[name])
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


class CalibrationImages(quantization.CalibrationDataReader):
    def __init__(self):
        self._feeds = ({"images": part} for part in np.split(TRAIN.images[:1024], 16))

    def get_next(self):
        return next(self._feeds, None)


def in_eight_bits(path):
    """By onnxruntime's stock tool, with limner's own widths: 8-bit inputs and 7-bit weights."""
    output = path.with_stem(f"{path.stem}-8-bit")
    quantization.quantize_static(
        path,
        output,
        CalibrationImages(),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
    )
    return output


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
    measure = Classic(Framing("scene", 28, 28), 4).runner().on_this_thread
    scorers = {
        "One mean a class": prototype_rung(lambda images: features_of(measure(images)), 1),
        "Prototypes on raw pixels": prototype_rung(
            lambda x: x.reshape(len(x), -1) / np.float32(255), 20, False, 0.05
        ),
        "Prototypes on a small CNN's features": prototype_rung(
            graph(WORK / "small-cnn-features.onnx"), 20
        ),
        "Small CNN": graph(WORK / "small-cnn.onnx"),
        "Two-convolution network, float": graph(WORK / "two-conv.onnx"),
        BASELINE: graph(in_eight_bits(WORK / "two-conv.onnx")),
        "limner classic": graph(model_path("fashion-classic")),
        "limner balanced": graph(model_path("fashion")),
    }
    fits, rungs = {}, {}
    for name in EXPORTS if "--all" in sys.argv else ():
        fits[name] = kept(name, partial(export, name))
        scorers[name] = graph(WORK / f"{name}.onnx")
    if "--all" in sys.argv:
        svc = kept("hog-svc", hog_and_svc)
        fits["HOG + SVC"], rungs["HOG + SVC"] = svc["fit"], (svc["accuracy"], svc["seconds"])

    with threadpool_limits(1):
        times = side_by_side(
            {name: partial(scorer, TEST.images[:64]) for name, scorer in scorers.items()}, rounds=30
        )
    for name, scorer in scorers.items():
        scores = np.concatenate([scorer(part) for part in np.array_split(TEST.images, 157)])
        rungs[name] = np.mean(scores.argmax(1) == TEST.classes), times[name] / 64
    rungs = dict(sorted(rungs.items(), key=lambda rung: rung[1]))
    table(
        ["Rung", "Accuracy", "µs an image", "Speed against the 8-bit network", "Fit, CPU s"],
        *(
            [
                name,
                f"{accuracy:.2%}",
                f"{seconds * 1e6:.1f}",
                f"{rungs[BASELINE][1] / seconds:.3g}x",
                f"{fits[name]:.0f}" if name in fits else "",
            ]
            for name, (accuracy, seconds) in rungs.items()
        ),
    )
    draw(rungs)


if __name__ == "__main__":
    main()
