"""Counts one worker's calls and runs.

A call only appends to a queue. The entries are counted in bulk, with NumPy, when the queue is long
or a scrape asks: an observation for each image would cost more than classifying it.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from limner.arrays import Floats, Indices
from limner.results.prediction import Outcome
from limner.results.table import Legend, Results
from limner.server.metrics.definitions import METRICS, Series, add_series

_BACKLOG = 512
_ALERTING_CODES = ("INTERNAL", "RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED")

Entry = TypeVar("Entry")


class Meter:
    def __init__(self) -> None:
        self._calls: deque[tuple[str, str, str, float, float | None]] = deque()
        self._runs: deque[tuple[Legend, Indices, Indices, Floats, float, list[float]]] = deque()
        self._lock = threading.RLock()
        self._series: Series = {}

    def introduce(self, model: str) -> None:
        """Starts a model's series at 0, so that `rate` sees their first increase."""
        self.count("requests_total", model, "Classify", "OK", by=0)
        for code in _ALERTING_CODES:
            for known in (model, ""):
                self.count("requests_total", known, "Classify", code, by=0)
        for outcome in (Outcome.UNSURE, Outcome.UNFAMILIAR, Outcome.UNREADABLE):
            self.count("predictions_total", model, str(outcome), "", by=0)
        for name, definition in METRICS.items():
            if definition.kind == "histogram" and definition.labels == ("model",):
                self.observe(name, model, values=[])

    def call(
        self, model: str, method: str, code: str, seconds: float, pickup: float | None
    ) -> None:
        self._calls.append((model, method, code, seconds, pickup))
        if len(self._calls) > _BACKLOG:
            self._fold()

    def run(self, legend: Legend, results: Results, seconds: float, waits: list[float]) -> None:
        self._runs.append(
            (legend, results.outcome, results.best_guess, results.confidence, seconds, waits)
        )
        if len(self._runs) > _BACKLOG:
            self._fold()

    def unreadable(self, model: str, count: int) -> None:
        self.count("predictions_total", model, str(Outcome.UNREADABLE), "", by=count)

    def count(self, name: str, *labels: str, by: float = 1) -> None:
        with self._lock:
            add_series(self._series, [((name, *labels), [by])])

    def observe(self, name: str, *labels: str, values: ArrayLike) -> None:
        bounds, array = METRICS[name].bounds, np.asarray(values, np.float64)
        counts = np.bincount(np.searchsorted(bounds, array), minlength=len(bounds) + 1)
        with self._lock:
            add_series(self._series, [((name, *labels), [*counts.tolist(), float(array.sum())])])

    def series(self) -> Series:
        with self._lock:
            self._fold()
            return dict(self._series)

    def _fold(self) -> None:
        with self._lock:
            self._fold_calls()
            self._fold_runs()

    def _fold_calls(self) -> None:
        calls, durations = _drained(self._calls), defaultdict(list)
        for call in calls:
            durations[call[:3]].append(call[3])
        for (model, method, code), seconds in durations.items():
            self.count("requests_total", model, method, code, by=len(seconds))
            self.observe("request_duration_seconds", model, values=seconds)
        self.observe(
            "pickup_delay_seconds", values=[call[4] for call in calls if call[4] is not None]
        )

    def _fold_runs(self) -> None:
        by_legend = defaultdict(list)
        for run in _drained(self._runs):
            by_legend[run[0]].append(run)
        for legend, runs in by_legend.items():
            _, outcomes, guesses, confidences, seconds, waits = zip(*runs, strict=True)
            model = legend.model
            self.observe("batch_size", model, values=list(map(len, outcomes)))
            self.observe("inference_duration_seconds", model, values=seconds)
            self.observe("queue_duration_seconds", model, values=[w for run in waits for w in run])
            self.observe("confidence", model, values=np.concatenate(confidences))
            self._count_predictions(legend, np.concatenate(outcomes), np.concatenate(guesses))

    def _count_predictions(self, legend: Legend, outcomes: Indices, guesses: Indices) -> None:
        counts = np.bincount(outcomes * len(legend.labels) + guesses)
        for pair in np.flatnonzero(counts).tolist():
            outcome, label, *_ = legend.words(*divmod(pair, len(legend.labels)), 0)
            self.count("predictions_total", legend.model, str(outcome), label, by=int(counts[pair]))


def _drained(queue: deque[Entry]) -> Iterable[Entry]:
    return [queue.popleft() for _ in range(len(queue))]
