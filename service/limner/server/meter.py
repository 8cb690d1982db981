"""Counts one worker's calls and runs.

A call only appends to a queue. The entries are counted in bulk, with NumPy, when the queue is long
or a scrape asks: an observation for each image would cost more than classifying it.
"""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from limner.arrays import Floats, Indices
from limner.results.prediction import OUTCOMES, Outcome
from limner.results.table import Results
from limner.server.metrics import METRICS, Series, add_series

_BACKLOG = 512

Entry = TypeVar("Entry")


class Subject(NamedTuple):
    """A model as the metrics know it."""

    name: str
    labels: list[str]


class Meter:
    def __init__(self) -> None:
        self._calls: deque[tuple[str, str, str, float]] = deque()
        self._runs: deque[tuple[Subject, Indices, Indices, Floats, float, list[float]]] = deque()
        self._lock = threading.Lock()
        self._series: Series = {}

    def introduce(self, model: str) -> None:
        """Starts a model's series at 0, so that `rate` sees their first increase."""
        with self._lock:
            for code in ("OK", "INTERNAL", "RESOURCE_EXHAUSTED"):
                self._count("requests_total", model, "Classify", code, by=0)
            for outcome in (Outcome.UNSURE, Outcome.UNFAMILIAR, Outcome.UNREADABLE):
                self._count("predictions_total", model, str(outcome), "", by=0)
            for name, definition in METRICS.items():
                if definition.kind == "histogram":
                    self._observe(name, model, [])

    def call(self, model: str, method: str, code: str, seconds: float) -> None:
        self._calls.append((model, method, code, seconds))
        if len(self._calls) > _BACKLOG:
            self._fold()

    def run(self, subject: Subject, verdicts: Results, seconds: float, waits: list[float]) -> None:
        self._runs.append(
            (subject, verdicts.outcome, verdicts.best_guess, verdicts.confidence, seconds, waits)
        )
        if len(self._runs) > _BACKLOG:
            self._fold()

    def unreadable(self, model: str, count: int) -> None:
        with self._lock:
            self._count("predictions_total", model, str(Outcome.UNREADABLE), "", by=count)

    def series(self) -> Series:
        self._fold()
        with self._lock:
            return dict(self._series)

    def _fold(self) -> None:
        with self._lock:
            self._fold_calls()
            self._fold_runs()

    def _fold_calls(self) -> None:
        durations = defaultdict(list)
        for model, method, code, seconds in _drained(self._calls):
            durations[model, method, code].append(seconds)
        for (model, method, code), all_seconds in durations.items():
            self._count("requests_total", model, method, code, by=len(all_seconds))
            self._observe("request_duration_seconds", model, all_seconds)

    def _fold_runs(self) -> None:
        by_subject = defaultdict(list)
        for run in _drained(self._runs):
            by_subject[id(run[0])].append(run)
        for runs in by_subject.values():
            subjects, outcomes, guesses, confidences, seconds, waits = zip(*runs, strict=True)
            model, labels = subjects[0]
            self._observe("batch_size", model, list(map(len, outcomes)))
            self._observe("inference_duration_seconds", model, seconds)
            self._observe("queue_duration_seconds", model, [wait for run in waits for wait in run])
            self._observe("confidence", model, np.concatenate(confidences))
            outcome = np.concatenate(outcomes)
            answered = outcome == Outcome.ANSWERED.code
            for declined, count in Counter(outcome[~answered].tolist()).items():
                self._count("predictions_total", model, str(OUTCOMES[declined]), "", by=count)
            counts = np.bincount(np.concatenate(guesses)[answered])
            for guess in np.flatnonzero(counts):
                self._count(
                    "predictions_total", model, "answered", labels[guess], by=int(counts[guess])
                )

    def _count(self, *key: str, by: float) -> None:
        add_series(self._series, [(key, [by])])

    def _observe(self, name: str, model: str, values: ArrayLike) -> None:
        bounds, array = METRICS[name].bounds, np.asarray(values, np.float64)
        counts = np.bincount(np.searchsorted(bounds, array), minlength=len(bounds) + 1)
        add_series(self._series, [((name, model), [*counts.tolist(), float(array.sum())])])


def _drained(queue: deque[Entry]) -> Iterable[Entry]:
    return [queue.popleft() for _ in range(len(queue))]
