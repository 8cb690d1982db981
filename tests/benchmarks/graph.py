"""The classic graph against one that transcribes the formulas."""

from functools import partial

import numpy as np

from limner import Model
from limner.images.framing import Framing
from limner_exporter.datasets import read_dataset
from limner_exporter.fitting.training import train
from limner_exporter.graph.features import image_input
from limner_exporter.graph.head import vote
from limner_exporter.graph.running import build
from limner_exporter.graph.tensors import floats, integers, op, reshape, unit_rows
from limner_exporter.recipe import PRESETS, Recipe
from tests.benchmarks.measuring import one_thread, side_by_side, table
from tests.support.oracle import SOBEL


def transcribed_features(images):
    pixels = op.unsqueeze(op.div(op.cast(images, to=np.float32), floats(255)), integers([1]))
    padded = op.pad(pixels, integers([0, 0, 1, 1] * 2), mode="edge")
    gx, gy = (op.conv(padded, floats(kernel[None, None])) for kernel in (SOBEL, SOBEL.T))
    magnitude = op.add(op.sqrt(op.add(op.mul(gx, gx), op.mul(gy, gy))), floats(1e-6))
    angle = op.add(op.atan(op.div(gy, op.add(gx, floats(1e-12)))), floats(np.pi))
    gap = op.abs(
        op.sub(
            op.mod(angle, floats(np.pi), fmod=1), floats(np.arange(6)[:, None, None] * np.pi / 6)
        )
    )
    distance = op.min([gap, op.sub(floats(np.pi), gap)])
    edges = op.mul(magnitude, op.relu(op.sub(floats(1), op.div(distance, floats(np.pi / 6)))))
    maps = op.concat([edges, op.mul(op.abs(gx), op.abs(gy))], axis=1)
    return unit_rows(op.flatten(op.average_pool(maps, kernel_shape=[4, 4], strides=[4, 4])))


def transcribed_scores(z, prototypes):
    gaps = op.sub(reshape(z, 0, 1, -1), floats(prototypes.centres.T))
    distances = op.reduce_sum_square(gaps, integers([2]), keepdims=0)
    aligned = op.add(op.matmul(z, floats(prototypes.centres)), floats(0.5))
    kernel = op.div(op.mul(aligned, aligned), op.add(distances, floats(prototypes.epsilon)))
    return op.reduce_max(reshape(kernel, 0, 10, 20), integers([2]), keepdims=0)


def main():
    recipe = Recipe(PRESETS["classic"], Framing("object", 28, 28), 4, "nearest")
    data, test = (
        read_dataset("fashion-mnist", "train", 20_000),
        read_dataset("fashion-mnist", "test").images,
    )
    head, images = train(data.images, data.classes, recipe).head, image_input(recipe.framing)
    z = head.embedding(head.embedding.centred(transcribed_features(images)))
    heads = transcribed_scores(z, head.prototypes), vote(z, head.prototypes, None)[0]
    runs = [
        one_thread(build({"images": images}, {"scores": scores}).SerializeToString())
        for scores in heads
    ]
    runs.append(one_thread(Model.load("fashion-classic").file.data))
    first, _, last = (run(test[:2000])[0].argmax(1) for run in runs)
    print("The same label on", (first == last).sum(), "of 2,000 images\n")
    columns = []
    for batch in (1, 64):
        times = side_by_side({run: partial(run, test[:batch]) for run in runs}, rounds=30).values()
        columns.append([f"{seconds / batch * 1e6:.1f}" for seconds in times])
    names = (
        "Every formula transcribed; scores only",
        "The features transcribed, limner's head; scores only",
        "limner; all outputs",
    )
    table(["Graph", "Batch 1, µs", "Batch 64, µs an image"], *zip(names, *columns, strict=True))


if __name__ == "__main__":
    main()
