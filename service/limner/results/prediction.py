"""What a model says of one image."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

from limner.errors import InvalidInputError


class Outcome(enum.StrEnum):
    """Whether a prediction can be used. Each equals its name in lower case."""

    ANSWERED = enum.auto()
    UNSURE = enum.auto()
    UNFAMILIAR = enum.auto()
    UNREADABLE = enum.auto()

    @property
    def code(self) -> int:
        """Its number in the graph's output, in `Results` and in the .proto."""
        return _CODES[self]


OUTCOMES = dict(enumerate(Outcome, start=1))  # by code
_CODES = {outcome: code for code, outcome in OUTCOMES.items()}


class ClassProbability(NamedTuple):
    label: str
    probability: float


@dataclass(slots=True)
class Prediction:
    """One image's result. `label` is empty unless the outcome is ANSWERED, and `sign` unless it is
    UNFAMILIAR. An unreadable image reached no model, and has only an `error`."""

    outcome: Outcome
    label: str = ""
    best_guess: str = ""
    confidence: float = 0.0
    prototype: int = 0
    top: tuple[ClassProbability, ...] = ()
    error: str = ""
    strangeness: float = 0.0
    sign: str = ""
    model_version: str = ""

    @classmethod
    def unreadable(cls, error: object) -> "Prediction":
        return cls(Outcome.UNREADABLE, error=str(error))


def check_top_k(top_k: int) -> None:
    if top_k < 0:
        raise InvalidInputError(f"top_k is {top_k}; it must be 0 or more")
