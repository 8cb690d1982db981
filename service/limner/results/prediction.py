"""What a model says of an image: `Prediction` for one, `Verdicts` for a batch in columns."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Indices
from limner.errors import InvalidInputError


class Outcome(enum.IntEnum):
    """Whether a prediction can be used. The numbers are those of the graph and of the .proto."""

    ANSWERED = 1
    UNSURE = 2
    UNFAMILIAR = 3
    UNREADABLE = 4

    def __str__(self) -> str:
        return self.name.lower()


class ClassProbability(NamedTuple):
    label: str
    probability: float


@dataclass(slots=True)
class Prediction:
    """One image's result. `label` is empty unless the outcome is ANSWERED."""

    outcome: Outcome
    label: str = ""
    best_guess: str = ""
    confidence: float = 0.0
    prototype: int = 0
    top: tuple[ClassProbability, ...] = ()
    error: str = ""

    @classmethod
    def unreadable(cls, error: object) -> "Prediction":
        return cls(Outcome.UNREADABLE, error=str(error))


OUTCOMES = {outcome.value: outcome for outcome in Outcome}


def check_top_k(top_k: int) -> None:
    if top_k < 0:
        raise InvalidInputError(f"top_k is {top_k}; it must be 0 or more")


class Verdicts(NamedTuple):
    """The graph's outputs of the same names, a row an image."""

    outcome: Indices
    best_guess: Indices
    confidence: Floats
    prototype: Indices
    probabilities: Floats  # [images, classes]
    scores: Floats  # [images, classes]

    def rows(self, start: int, stop: int) -> "Verdicts":
        return Verdicts._make([column[start:stop] for column in self])

    @classmethod
    def join(cls, parts: Sequence["Verdicts"]) -> "Verdicts":
        return (
            parts[0]
            if len(parts) == 1
            else cls._make(map(np.concatenate, zip(*parts, strict=True)))
        )

    def top(self, k: int) -> tuple[Indices, Floats]:
        """The k best classes of each image and their probabilities, best first."""
        check_top_k(k)
        classes = np.argsort(-self.scores, axis=1, kind="stable")[:, :k]
        return classes, np.take_along_axis(self.probabilities, classes, axis=1)

    def predictions(self, labels: Sequence[str], top_k: int = 0) -> list[Prediction]:
        columns = self.outcome, self.best_guess, self.confidence, self.prototype
        answered = Outcome.ANSWERED.value
        predictions = [
            Prediction(
                OUTCOMES[outcome],
                labels[best] if outcome == answered else "",
                labels[best],
                confidence,
                prototype,
            )
            for outcome, best, confidence, prototype in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]
        if top_k:
            tops = (column.tolist() for column in self.top(top_k))
            for prediction, classes, probabilities in zip(predictions, *tops, strict=True):
                names = [labels[index] for index in classes]
                prediction.top = tuple(map(ClassProbability, names, probabilities))
        return predictions
