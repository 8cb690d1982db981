"""Reads the protocol's input tensor."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from limner.arrays import Pixels
from limner.errors import InvalidInputError
from limner.images.pixels import pixel_batch
from limner.limits import MAX_IMAGES
from limner.server.core.served import Images

LENGTH = struct.Struct("<I")  # comes before each element of a raw BYTES tensor
_SAMPLES_A_STEP = 2**18


def read_images(request: Any) -> Images:
    """From a ModelInferRequest."""
    inputs, raw = request.inputs, request.raw_input_contents
    if len(inputs) != 1 or len(raw) > 1:
        raise InvalidInputError("send exactly one input, named images")
    tensor = inputs[0]
    if raw and tensor.HasField("contents") and tensor.contents.ByteSize():
        raise InvalidInputError("images has both raw and typed contents; send one")
    datatype = tensor.datatype
    elements = split_raw(datatype, raw[0]) if raw else _typed(datatype, tensor.contents)
    return checked_images(tensor.name, datatype, tensor.shape[:5], elements)


def checked_images(name: str, datatype: str, shape: list[int], elements: Images) -> Images:
    """From a tensor's elements, end to end: samples, or files."""
    if name != "images":
        raise InvalidInputError("send exactly one input, named images")
    if not shape or min(shape) < 1 or shape[0] > MAX_IMAGES:
        raise InvalidInputError(f"images is shaped {shape[:5]}; send from 1 to {MAX_IMAGES} images")
    if len(shape) > 4 or not (
        datatype == "UINT8" or (datatype == "BYTES" and shape[1:] in ([], [1]))
    ):
        raise InvalidInputError(
            f"images is {datatype[:20]} {shape[:5]}; send UINT8 pixels [N, H, W], [N, H, W, C] or "
            "[N, C, H, W], or BYTES files [N]"
        )
    if len(elements) != math.prod(shape):
        raise InvalidInputError(f"images is shaped {shape}, but holds {len(elements)} elements")
    return pixel_batch(elements.reshape(shape)) if isinstance(elements, np.ndarray) else elements


def split_raw(datatype: str, data: bytes | memoryview) -> Images:
    if datatype != "BYTES":
        return np.frombuffer(data, np.uint8)
    files: list[bytes] = []
    end = 0
    while end + LENGTH.size <= len(data) and len(files) <= MAX_IMAGES:
        start = end + LENGTH.size
        end = start + LENGTH.unpack_from(data, end)[0]
        files.append(bytes(data[start:end]))
    if end != len(data) and len(files) <= MAX_IMAGES:
        raise InvalidInputError("images is not a BYTES tensor: each file follows its 4-byte length")
    return files


def _typed(datatype: str, contents: Any) -> Images:
    if datatype == "BYTES":
        return list(contents.bytes_contents[: MAX_IMAGES + 1])
    return _samples(contents.uint_contents)


def _samples(values: Sequence[int]) -> Pixels:
    """In steps, as a list of them all would take eight times the request."""
    samples = bytearray()
    for start in range(0, len(values), _SAMPLES_A_STEP):
        step = values[start : start + _SAMPLES_A_STEP]
        try:
            samples += bytes(step)
        except ValueError:
            raise InvalidInputError(f"images is UINT8, but holds the value {max(step)}") from None
    return np.frombuffer(samples, np.uint8)
