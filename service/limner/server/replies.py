"""Serialises ClassifyResponse without building a message for each image.

Concatenated protobuf messages parse as their merger, so a response is one small response for each
prediction, end to end. All of such a piece follows from the outcome and the prototype, except for
its last four bytes, the confidence. So the rest is serialised once and kept.
"""

import struct
from functools import cache

from limner.model.running import Model
from limner.results.prediction import Outcome, Prediction, Verdicts
from limner.v1.classifier_pb2 import ClassifyResponse
from limner.v1.wire import prediction_message

_float_bytes = struct.Struct("<f").pack


class ReplyEncoder:
    def __init__(self, model: Model) -> None:
        labels = self._labels = model.labels
        self._trailer = ClassifyResponse(
            model=model.name, model_version=model.version
        ).SerializeToString()

        @cache
        def head(outcome: int, best: int, prototype: int) -> bytes:
            label = labels[best] if outcome == Outcome.ANSWERED else ""
            return _piece(Prediction(Outcome(outcome), label, labels[best], 1.0, prototype))[:-4]

        self._head = head

    def encode(self, verdicts: Verdicts | None, errors: dict[int, str], top_k: int) -> bytes:
        if verdicts is None:
            pieces = []
        elif top_k:
            pieces = list(map(_piece, verdicts.predictions(self._labels, top_k)))
        else:
            heads = map(
                self._head,
                verdicts.outcome.tolist(),
                verdicts.best_guess.tolist(),
                verdicts.prototype.tolist(),
            )
            pieces = list(
                map(bytes.__add__, heads, map(_float_bytes, verdicts.confidence.tolist()))
            )
        for position, error in errors.items():
            pieces.insert(position, _piece(Prediction.unreadable(error)))
        return b"".join(pieces) + self._trailer


def _piece(prediction: Prediction) -> bytes:
    return ClassifyResponse(predictions=[prediction_message(prediction)]).SerializeToString()
