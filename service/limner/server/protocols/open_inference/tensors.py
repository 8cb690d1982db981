"""Reads the protocol's input tensor, and writes its output tensors."""

import math
import struct
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from limner.arrays import Pixels
from limner.errors import InvalidInputError
from limner.images.pixels import pixel_batch
from limner.limits import MAX_IMAGES
from limner.results.table import Results

OUTPUT_TYPES = {
    "scores": "FP32",
    "label": "BYTES",
    "confidence": "FP32",
    "best_guess": "BYTES",
    "outcome": "BYTES",
    "error": "BYTES",
}
_LENGTH = struct.Struct("<I")


def read_images(request: Any) -> Pixels | list[bytes]:
    inputs, raw = request.inputs, request.raw_input_contents
    if len(inputs) != 1 or (tensor := inputs[0]).name != "images" or len(raw) > 1:
        raise InvalidInputError("send exactly one input, named images")
    if raw and tensor.HasField("contents") and tensor.contents.ByteSize():
        raise InvalidInputError("images has both raw and typed contents; send one")
    shape, datatype = tensor.shape[:5], tensor.datatype
    if not shape or min(shape) < 1 or shape[0] > MAX_IMAGES:
        raise InvalidInputError(f"images is shaped {shape}; send from 1 to {MAX_IMAGES} images")
    if datatype == "UINT8":
        values = np.frombuffer(raw[0], np.uint8) if raw else _typed_pixels(tensor.contents)
        _check_count(len(values), shape)
        return pixel_batch(values.reshape(shape))
    if datatype == "BYTES" and shape[1:] in ([], [1]):
        files = _split(raw[0]) if raw else list(tensor.contents.bytes_contents)
        _check_count(len(files), shape)
        return files
    raise InvalidInputError(
        f"images is {datatype[:20]} {shape}; send UINT8 pixels [N, H, W] or [N, H, W, C], "
        "or BYTES files [N]"
    )


def _check_count(count: int, shape: list[int]) -> None:
    if count != math.prod(shape):
        raise InvalidInputError(f"images is shaped {shape}, but holds {count} elements")


def _typed_pixels(contents: Any) -> Pixels:
    values = np.array(contents.uint_contents, np.uint32)
    if values.max(initial=0) > 255:
        raise InvalidInputError(f"images is UINT8, but holds the value {values.max()}")
    return values.astype(np.uint8)


def _split(data: bytes) -> list[bytes]:
    files: list[bytes] = []
    end = 0
    while end + 4 <= len(data) and len(files) <= MAX_IMAGES:
        start = end + 4
        end = start + _LENGTH.unpack_from(data, end)[0]
        files.append(data[start:end])
    if end != len(data):
        raise InvalidInputError("images is not a BYTES tensor: each file follows its 4-byte length")
    return files


@lru_cache(maxsize=8192)
def _element(text: str) -> bytes:
    encoded = text.encode()
    return _LENGTH.pack(len(encoded)) + encoded


def raw_output(results: Results, name: str, classification: int) -> bytes:
    """One output tensor. An unreadable image has zeros and empty strings."""
    if classification:
        return b"".join(_ranked(results, classification))
    if OUTPUT_TYPES[name] == "FP32":
        return bytes(getattr(results, name).data)
    if name == "error":
        texts = [results.errors.get(row, "") for row in range(len(results))]
    else:
        texts = [str(getattr(words, name)) for words in results.words()]
    return b"".join(map(_element, texts))


def _ranked(results: Results, count: int) -> Iterable[bytes]:
    labels, best = results.legend.labels, results.top(count)[0]
    scores = np.take_along_axis(results.scores, best, axis=1)
    for row, ranked in enumerate(map(zip, best.tolist(), scores.tolist())):
        for index, score in ranked:
            text = "" if row in results.errors else f"{score:f}:{index}:{labels[index]}"
            yield _element.__wrapped__(text)
