"""What every peer runs: the same ONNX file, and limner's JPEG decoder.

A picture of the model's size is only decoded. A larger one goes through limner's own framing, which
finds the object in it: with a plain resize, a peer would do less work and get real photos wrong.
"""

import json
import os

import numpy as np
import onnxruntime
import simplejpeg

from limner.images.framing import Framing
from limner.images.preparing import prepare_one

_FRAMING = Framing(**json.loads(os.environ["FRAMING"]))


def pixels(body):
    """From one JPEG file or from raw images, which in these loads never start as a JPEG does."""
    if not body.startswith(b"\xff\xd8"):
        return np.frombuffer(body, np.uint8).reshape(-1, 28, 28)
    if len(body) < 2000:
        return simplejpeg.decode_jpeg(body, "GRAY").reshape(1, 28, 28)
    return prepare_one(body, _FRAMING)[None]


class Network:
    def __init__(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(os.environ["MODEL_FILE"], options)

    def scores(self, images):
        return self._session.run(["scores"], {"images": images})[0]

    def scores_of_each(self, batches):
        """Several requests in one run."""
        scores, stop = self.scores(np.concatenate(batches)), 0
        return [scores[stop : (stop := stop + len(batch))] for batch in batches]
