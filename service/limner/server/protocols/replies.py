"""Serialises ClassifyResponse without building a message for each image.

A protobuf message is its fields end to end, in any order. Most of a prediction's fields follow from
its outcome and prototype, so the library serialises those once; its figures are added after them.
"""

import struct
from functools import cache

from limner.results.prediction import Prediction
from limner.results.table import Legend, Results
from limner.v1 import classifier_pb2 as pb
from limner.v1.wire import prediction_message

_DELIMITED, _FLOAT = 2, 5  # protobuf's wire types


def _key(field: int, wire_type: int) -> int:
    assert field < 16, "a higher number takes two bytes"
    return field << 3 | wire_type


_PREDICTION = _key(pb.ClassifyResponse.PREDICTIONS_FIELD_NUMBER, _DELIMITED)
_CONFIDENCE = _key(pb.Prediction.CONFIDENCE_FIELD_NUMBER, _FLOAT)
_STRANGENESS = _key(pb.Prediction.STRANGENESS_FIELD_NUMBER, _FLOAT)
_TOP = _key(pb.Prediction.TOP_FIELD_NUMBER, _DELIMITED)
_PROBABILITY = _key(pb.ClassProbability.PROBABILITY_FIELD_NUMBER, _FLOAT)
_ONE_FIGURE, _TWO_FIGURES = struct.Struct("<Bf"), struct.Struct("<BfBf")


class ReplyEncoder:
    """A response is each of `rows`, and then `trailer`."""

    def __init__(self, legend: Legend) -> None:
        self.trailer: bytes = pb.ClassifyResponse(
            model=legend.model, model_version=legend.version
        ).SerializeToString()

        @cache
        def fixed(code: int, best_guess: int, sign: int, prototype: int) -> bytes:
            words = legend.words(code, best_guess, sign)._asdict()
            known = Prediction(**words, prototype=prototype, model_version=legend.version)
            return prediction_message(known).SerializeToString()

        @cache
        def head(*numbers: int) -> bytes:
            return _opening(_PREDICTION, len(fixed(*numbers)) + _TWO_FIGURES.size) + fixed(*numbers)

        @cache
        def entry(index: int) -> bytes:
            label = pb.ClassProbability(label=legend.labels[index]).SerializeToString()
            return _opening(_TOP, len(label) + _ONE_FIGURE.size) + label

        self._fixed, self._head, self._entry = fixed, head, entry
        self._label_bytes = sum(len(label.encode()) for label in legend.labels) // len(
            legend.labels
        )

    def likely_bytes(self, images: int, top_k: int) -> int:
        return images * ((2 + top_k) * (self._label_bytes + 10) + len(self.trailer))

    def rows(self, results: Results, top_k: int) -> list[bytes]:
        starts = map(
            self._fixed if top_k else self._head,
            results.outcome.tolist(),
            results.best_guess.tolist(),
            results.sign.tolist(),
            results.prototype.tolist(),
        )
        pack = _TWO_FIGURES.pack
        rows = [
            start + pack(_CONFIDENCE, confidence, _STRANGENESS, strangeness)
            for start, confidence, strangeness in zip(
                starts, results.confidence.tolist(), results.strangeness.tolist(), strict=True
            )
        ]
        if top_k:
            rows = list(map(self._with_top, rows, *(c.tolist() for c in results.top(top_k))))
        for row, error in results.errors.items():
            rows[row] = _field(prediction_message(Prediction.unreadable(error)).SerializeToString())
        return rows

    def _with_top(self, row: bytes, classes: list[int], probabilities: list[float]) -> bytes:
        entry, pack = self._entry, _ONE_FIGURE.pack
        entries = zip(classes, probabilities, strict=True)
        return _field(row + b"".join([entry(i) + pack(_PROBABILITY, p) for i, p in entries]))


def _field(prediction: bytes) -> bytes:
    return _opening(_PREDICTION, len(prediction)) + prediction


def _opening(key: int, length: int) -> bytes:
    """What comes before an embedded message: its key, and its length in groups of seven bits."""
    opening = [key]
    while length > 127:
        opening.append(length & 127 | 128)
        length >>= 7
    return bytes([*opening, length])
