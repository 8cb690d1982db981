"""The rule for declining: from logits and signs to a confidence and an outcome."""

from typing import NamedTuple

import numpy as np
from spox import Var

from limner.arrays import Floats, Indices
from limner.model.card import Thresholds
from limner.results.prediction import Outcome
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import columns, floats, integers, op
from limner_exporter.head.scoring import Readings
from limner_exporter.head.signs import Signs

NO_THRESHOLDS = Thresholds(min_confidence=0, max_strangeness=np.inf)


class Decided(NamedTuple):
    confidence: Floats
    strangeness: Floats
    outcome: Indices

    @property
    def is_answered(self) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        return np.asarray(self.outcome == Outcome.ANSWERED.code)


class Calibration(NamedTuple):
    """All that is fitted to held-out images, bar the thresholds."""

    sharpness: float  # probabilities = softmax(sharpness · logits)
    usual: Floats  # strangeness = the largest (sign − usual) · weight
    weights: Floats

    def decide(
        self, logits: Var, signs: Signs, min_confidence: Var, max_strangeness: Var
    ) -> dict[str, Var]:
        probabilities = op.softmax(op.mul(logits, floats(self.sharpness, "sharpness")))
        confidence = op.reduce_max(probabilities, integers([1]), keepdims=0)
        scaled = signs.scaled(self.usual, self.weights)
        strangeness = op.reduce_max(scaled, integers([1]), keepdims=0)
        if_familiar = op.where(
            op.less(confidence, min_confidence), _code(Outcome.UNSURE), _code(Outcome.ANSWERED)
        )
        is_strange = op.greater(strangeness, max_strangeness)
        return {
            "probabilities": probabilities,
            "confidence": confidence,
            "strangeness": strangeness,
            "sign": op.arg_max(scaled, axis=1, keepdims=0),
            "outcome": op.where(is_strange, _code(Outcome.UNFAMILIAR), if_familiar),
        }

    def decided(self, readings: Readings, thresholds: Thresholds = NO_THRESHOLDS) -> Decided:
        classes, rows = readings.logits.shape[1], np.hstack(readings)

        def step(rows: Var) -> dict[str, Var]:
            limits = floats(thresholds.min_confidence), floats(thresholds.max_strangeness)
            signs = Signs([(columns(rows, classes), np.eye(len(self.usual), dtype=np.float32))])
            outputs = self.decide(columns(rows, 0, classes), signs, *limits)
            return {name: outputs[name] for name in Decided._fields}

        return Decided(**Runner(step, np.float32, rows.shape[1:]).by_name(rows))


def _code(outcome: Outcome) -> Var:
    return integers(outcome.code)
