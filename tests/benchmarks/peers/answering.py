"""What each peer runs: plain onnxruntime on one thread, after Pillow if it is sent files.

A model whose name starts with "files" takes them. With "draft" in its name, it also has Pillow
decode each JPEG at the smallest scale that the frame needs.
"""

import io

import numpy as np
import onnxruntime
from PIL import Image


def answerer(name, path):
    """A function from a batch to its scores; for a stock network, to its first output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    (tensor,) = session.get_inputs()
    if is_stock := tensor.type == "tensor(float)":
        outputs, size, mode = [session.get_outputs()[0].name], (224, 224), "RGB"
    else:
        outputs, size, mode = ["scores"], tensor.shape[2:0:-1], "RGB" if tensor.shape[3:] else "L"

    def framed(file):
        image = Image.open(io.BytesIO(file))
        if "draft" in name:
            image.draft(mode, size)
        pixels = np.asarray(image.convert(mode).resize(size, Image.Resampling.BILINEAR))
        return (pixels.transpose(2, 0, 1) / np.float32(255) - 0.45) / 0.226 if is_stock else pixels

    def answer(batch):
        if name.startswith("files"):
            batch = np.stack([framed(file) for file in batch])
        first = session.run(outputs, {tensor.name: batch})[0]
        return first[:, 0] if first.ndim == 3 else first  # a transformer's class token

    return answer
