"""The classic graph against one that transcribes the formulas.

An argument names a classic model of Fashion-MNIST to time in place of the bundled one.
"""

import sys
from functools import partial

import numpy as np
import onnx
import spox

from limner import Model
from limner_exporter.datasets import read_dataset
from limner_exporter.graph.running import build
from limner_exporter.graph.tensors import floats, integers, op, reshape, unit_rows
from limner_exporter.head.embedding import Scaling
from limner_exporter.head.prototypes import Prototypes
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


def head_of(model):
    graph = onnx.load_from_string(model.file.graph()).graph
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    classes, epsilon = np.repeat(np.arange(10), 20), model.card.recipe["epsilon"]
    embedding = Scaling(weights["embedding.mean"], weights["embedding.scale"])
    return embedding, Prototypes(weights["prototypes"], classes, 0.5, epsilon)


def main(source="fashion-classic"):
    model, test = Model.load(source), read_dataset("fashion-mnist", "test").images
    embedding, prototypes = head_of(model)
    images = spox.argument(spox.Tensor(np.uint8, ("N", 28, 28)))
    z = embedding(embedding.centred(transcribed_features(images)))
    heads = transcribed_scores(z, prototypes), prototypes.vote(z, None)[0]
    runs = [
        one_thread(build({"images": images}, {"scores": scores}).SerializeToString())
        for scores in heads
    ]
    runs.append(one_thread(model.file.graph()))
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
    main(*sys.argv[1:])
