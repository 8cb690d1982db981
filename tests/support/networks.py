"""Tiny networks, as a user might bring them."""

import numpy as np
import spox
import spox.opset.ai.onnx.v17 as op


def maps_of(images, channels=3):
    kernel = np.random.default_rng(0).standard_normal((16, channels, 5, 5), np.float32)
    return op.relu(op.conv(op.cast(images, to=np.float32), op.const(kernel), strides=[4, 4]))


def write_network(path, step=maps_of, shape=("N", 3, 28, 28), dtype=np.float32):
    images = spox.argument(spox.Tensor(dtype, shape))
    results = step(images)
    outputs = results if isinstance(results, dict) else {"features": results}
    path.write_bytes(spox.build({"input": images}, outputs).SerializeToString())
    return path
