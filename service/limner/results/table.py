"""What a model says of a batch: a row for each input, in columns."""

import dataclasses
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Floats, Indices
from limner.results.prediction import OUTCOMES, ClassProbability, Outcome, Prediction, check_top_k

# The graph's outputs, in the order of the fields of `Results`.
COLUMNS = (
    *("outcome", "best_guess", "sign", "prototype"),
    *("confidence", "strangeness", "probabilities", "scores"),
)
_columns_of: Callable[["Results"], tuple[NDArray[Any], ...]] = operator.attrgetter(*COLUMNS)


class Words(NamedTuple):
    """A row's numbers, as a caller reads them."""

    outcome: Outcome
    label: str
    best_guess: str
    sign: str


class Legend:
    """Which model the numbers of a table are from, and what they stand for."""

    def __init__(self, model: str, version: str, labels: Sequence[str], signs: Sequence[str]):
        self.model, self.version, self.labels, self.signs = model, version, labels, signs
        self.words = cache(self._words)

    def _words(self, code: int, best_guess: int, sign: int) -> Words:
        outcome = OUTCOMES[code]
        guess = "" if outcome is Outcome.UNREADABLE else self.labels[best_guess]
        return Words(
            outcome,
            label=guess if outcome is Outcome.ANSWERED else "",
            best_guess=guess,
            sign=self.signs[sign] if outcome is Outcome.UNFAMILIAR else "",
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Legend, (self.model, self.version, self.labels, self.signs)


@dataclass(slots=True)
class Results:
    """The row of an unreadable input has that outcome, zeros, and an entry in `errors`."""

    legend: Legend
    outcome: Indices  # each outcome's `code`
    best_guess: Indices
    sign: Indices  # the strongest sign of strangeness
    prototype: Indices
    confidence: Floats
    strangeness: Floats
    probabilities: Floats  # [rows, classes]
    scores: Floats  # [rows, classes]
    errors: Mapping[int, str] = field(default_factory=dict)  # by row

    @classmethod
    def of(cls, legend: Legend, columns: Sequence[NDArray[Any]]) -> "Results":
        return cls(legend, *columns)  # type: ignore[arg-type]

    @classmethod
    def empty(cls, legend: Legend) -> "Results":
        numbers, figures = np.empty(0, np.int64), np.empty(0, np.float32)
        by_class = np.empty((0, len(legend.labels)), np.float32)
        return cls(legend, numbers, numbers, numbers, numbers, figures, figures, by_class, by_class)

    @classmethod
    def join(cls, parts: Sequence["Results"]) -> "Results":
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(part.columns() for part in parts), strict=True)
        joined, start = cls.of(parts[0].legend, list(map(np.concatenate, columns))), 0
        errors: dict[int, str] = {}
        for part in parts:
            errors.update((start + row, error) for row, error in part.errors.items())
            start += len(part)
        joined.errors = errors
        return joined

    def __len__(self) -> int:
        return len(self.outcome)

    def columns(self) -> tuple[NDArray[Any], ...]:
        return _columns_of(self)

    def rows(self, start: int, stop: int) -> "Results":
        part = Results.of(self.legend, [column[start:stop] for column in self.columns()])
        if self.errors:
            part.errors = {row - start: e for row, e in self.errors.items() if start <= row < stop}
        return part

    def with_unreadable(self, errors: Mapping[int, str]) -> "Results":
        """From the results of the readable inputs alone, and the others' errors by position."""
        if not errors:
            return self
        is_readable = np.ones(len(self) + len(errors), bool)
        is_readable[list(errors)] = False
        columns = [np.zeros((len(is_readable), *c.shape[1:]), c.dtype) for c in self.columns()]
        for whole, readable in zip(columns, self.columns(), strict=True):
            whole[is_readable] = readable
        results = Results.of(self.legend, columns)
        results.outcome[~is_readable], results.errors = Outcome.UNREADABLE.code, errors
        return results

    def has(self, outcome: Outcome) -> NDArray[np.bool_]:
        flags: NDArray[np.bool_] = self.outcome == outcome.code
        return flags

    @property
    def is_answered(self) -> NDArray[np.bool_]:
        return self.has(Outcome.ANSWERED)

    def with_thresholds(self, min_confidence: float, max_strangeness: float) -> "Results":
        """The outcomes under one request's own thresholds, which a shared run cannot have."""
        rules = {
            Outcome.UNREADABLE.code: self.has(Outcome.UNREADABLE),
            Outcome.UNFAMILIAR.code: self.strangeness > max_strangeness,
            Outcome.UNSURE.code: self.confidence < min_confidence,
        }
        outcome = np.select(list(rules.values()), list(rules), Outcome.ANSWERED.code)
        return dataclasses.replace(self, outcome=outcome)

    def top(self, k: int) -> tuple[Indices, Floats]:
        """The k best classes of each row and their probabilities, best first."""
        check_top_k(k)
        classes = _best_first(self.scores, k)
        return classes, np.take_along_axis(self.probabilities, classes, axis=1)

    def words(self) -> list[Words]:
        numbers = self.outcome.tolist(), self.best_guess.tolist(), self.sign.tolist()
        return list(map(self.legend.words, *numbers))

    def predictions(self, top_k: int = 0) -> list[Prediction]:
        version, label_of = self.legend.version, self.legend.labels.__getitem__
        figures = self.confidence.tolist(), self.prototype.tolist(), self.strangeness.tolist()
        predictions = [
            Prediction(outcome, label, guess, confidence, prototype, (), "", strange, sign, version)
            for (outcome, label, guess, sign), confidence, prototype, strange in zip(
                self.words(), *figures, strict=True
            )
        ]
        if top_k:
            tops = (column.tolist() for column in self.top(top_k))
            for prediction, classes, probabilities in zip(predictions, *tops, strict=True):
                prediction.top = tuple(map(ClassProbability, map(label_of, classes), probabilities))
        for row, error in self.errors.items():
            predictions[row] = Prediction.unreadable(error)
        return predictions


def _best_first(scores: Floats, k: int) -> Indices:
    """Ties go to the earlier class, as they do in the graph."""
    if 16 * k > scores.shape[1]:
        return np.argsort(-scores, axis=1, kind="stable")[:, :k]
    # A few passes over many classes cost far less than sorting them.
    left, classes = scores.copy(), np.empty((len(scores), k), np.int64)
    for rank in range(k):
        classes[:, rank] = left.argmax(axis=1)
        left[np.arange(len(left)), classes[:, rank]] = -np.inf
    return classes
