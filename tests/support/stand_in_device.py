"""Stands in for CUDA in a process that runs this file first.

It gives the CPU's answers, after the delays that `fashion` had on an H100. With STAND_IN_REPEATS
set, and for the grey images of a timing, it repeats a batch's first answer, to spare the CPU.
"""

import os
import threading
import time
from functools import cache

import numpy as np
import onnxruntime

CUDA = "CUDAExecutionProvider"
BATCHES, MICROSECONDS = (1, 64, 1024, 4096, 16_384), (517, 735, 1260, 2674, 9216)
_device, _Session = threading.Lock(), onnxruntime.InferenceSession


class StandIn:
    def __init__(self, model, options):
        self._cpu = _Session(model, options, ["CPUExecutionProvider"])
        self._first = cache(self._answer)

    def get_providers(self):
        return [CUDA]

    def run(self, outputs, inputs):
        images = inputs["images"]
        with _device:
            time.sleep(np.interp(len(images), BATCHES, MICROSECONDS) / 1e6)
        if len(outputs) > 1 and (os.getenv("STAND_IN_REPEATS") or (images[0] == 128).all()):
            first = self._first(tuple(outputs), images[0].tobytes(), images.shape[1:])
            return [column.repeat(len(images), axis=0) for column in first]
        return self._cpu.run(outputs, inputs)

    def _answer(self, outputs, image, shape):
        return self._cpu.run(outputs, {"images": np.frombuffer(image, np.uint8).reshape(1, *shape)})


def session(model, options, providers, **more):
    is_device = providers and providers[0][0] == CUDA
    return StandIn(model, options) if is_device else _Session(model, options, providers, **more)


if __name__ == "stand_in":
    onnxruntime.InferenceSession = session
    onnxruntime.get_available_providers = lambda: [CUDA, "CPUExecutionProvider"]
    onnxruntime.preload_dlls = lambda: None
