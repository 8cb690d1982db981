"""Writes the protocol's output tensors. An unreadable image has zeros and empty strings."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from limner.errors import InvalidInputError
from limner.limits import MAX_TOP_ENTRIES
from limner.results.table import Results
from limner.server.protocols.open_inference.inputs import LENGTH

OUTPUT_TYPES = {
    "scores": "FP32",
    "label": "BYTES",
    "confidence": "FP32",
    "best_guess": "BYTES",
    "outcome": "BYTES",
    "error": "BYTES",
}
_BYTES_A_RANK = 40


class Output(NamedTuple):
    name: str
    ranks: int = 0  # with `classification`: so many of the best classes, in place of the scores

    def describe(self, images: int, classes: int) -> dict[str, Any]:
        return {
            "name": self.name,
            "datatype": "BYTES" if self.ranks else OUTPUT_TYPES[self.name],
            "shape": [images, self.ranks or classes] if self.name == "scores" else [images],
        }

    def values(self, results: Results) -> list[Any]:
        """Row after row."""
        name, ranks = self
        if ranks:
            return _ranked(results, ranks)
        if OUTPUT_TYPES[name] == "FP32":
            return list(getattr(results, name).ravel().tolist())
        if name == "error":
            return [results.errors.get(row, "") for row in range(len(results))]
        return [str(getattr(words, name)) for words in results.words()]

    def raw(self, results: Results) -> bytes:
        if OUTPUT_TYPES[self.name] == "FP32" and not self.ranks:
            return bytes(getattr(results, self.name).data)
        return b"".join(map(_element if self.ranks else _usual_element, self.values(results)))


_EVERY_OUTPUT = tuple(map(Output, OUTPUT_TYPES))


def checked_outputs(
    asked: Iterable[tuple[str, int | None]], images: int, classes: int
) -> tuple[Output, ...]:
    """From each one's name, and its `classification` parameter if it has one. None means all."""
    outputs: dict[str, Output] = {}
    for name, count in asked:
        if name not in OUTPUT_TYPES or name in outputs:
            raise InvalidInputError(
                f"cannot give the output {name[:100]!r}; "
                f"ask once each for any of: {', '.join(OUTPUT_TYPES)}"
            )
        outputs[name] = Output(name, ranks := min(count or 0, classes))
        if count is not None and not (name == "scores" and 0 < images * ranks <= MAX_TOP_ENTRIES):
            raise InvalidInputError(
                "classification must be a positive int64 parameter of the output scores, "
                f"and list at most {MAX_TOP_ENTRIES} classes over all the images"
            )
    return tuple(outputs.values()) or _EVERY_OUTPUT


def reply_bytes(outputs: Iterable[Output], images: int, classes: int) -> int:
    """Of the raw scores, beside which the other outputs are small."""
    for name, ranks in outputs:
        if name == "scores":
            return images * (_BYTES_A_RANK * ranks or 4 * classes)
    return 0


def _ranked(results: Results, count: int) -> list[str]:
    labels, best = results.legend.labels, results.top(count)[0]
    scores = np.take_along_axis(results.scores, best, axis=1)
    return [
        "" if row in results.errors else f"{score:f}:{index}:{labels[index]}"
        for row, ranked in enumerate(map(zip, best.tolist(), scores.tolist()))
        for index, score in ranked
    ]


def _element(text: str) -> bytes:
    encoded = text.encode()
    return LENGTH.pack(len(encoded)) + encoded


_usual_element = lru_cache(maxsize=8192)(_element)
