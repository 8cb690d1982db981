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
from limner.results.prediction import Outcome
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


_OUTCOMES = {outcome.code: _element(str(outcome)) for outcome in Outcome}
_EMPTY = _element("")


class Outputs:
    """The raw output tensors of one request. An unreadable image has zeros and empty strings."""

    def __init__(self, labels: list[str], verdicts: Results | None, errors: dict[int, str]) -> None:
        self._labels, self._verdicts, self._errors = labels, verdicts, errors

    def raw(self, name: str, classification: int) -> bytes:
        def unreadable(error: str) -> bytes:
            special = {
                "scores": _EMPTY * (classification or len(self._labels)),  # 0.0 is four zeros too
                "outcome": _OUTCOMES[Outcome.UNREADABLE.code],
                "error": _element(error),
            }
            return special.get(name, _EMPTY)

        verdicts = self._verdicts
        if verdicts and not self._errors and not classification and OUTPUT_TYPES[name] == "FP32":
            return bytes(getattr(verdicts, name).data)
        rows = list(self._rows(verdicts, name, classification)) if verdicts else []
        for position, error in self._errors.items():
            rows.insert(position, unreadable(error))
        return b"".join(rows)

    def _rows(self, verdicts: Results, name: str, classification: int) -> Iterable[bytes]:
        labels = self._labels
        if classification:
            ranked = zip(
                verdicts.scores.tolist(), verdicts.top(classification)[0].tolist(), strict=True
            )
            return (
                b"".join(_element.__wrapped__(f"{scores[i]:f}:{i}:{labels[i]}") for i in best)
                for scores, best in ranked
            )
        if OUTPUT_TYPES[name] == "FP32":
            return (row.tobytes() for row in getattr(verdicts, name))
        if name == "error":
            return [_EMPTY] * len(verdicts.outcome)
        if name == "outcome":
            return map(_OUTCOMES.__getitem__, verdicts.outcome.tolist())
        guesses = map(_element, map(labels.__getitem__, verdicts.best_guess.tolist()))
        if name == "best_guess":
            return guesses
        answered = Outcome.ANSWERED.code
        pairs = zip(guesses, verdicts.outcome.tolist(), strict=True)
        return [guess if outcome == answered else _EMPTY for guess, outcome in pairs]
