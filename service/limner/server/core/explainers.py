"""Explains one image at a time, and keeps only the explainers that were used last.

An explainer is a second copy of its model, so one for each model would double a worker's memory.
"""

import threading
from collections.abc import Callable

from limner.arrays import Pixels
from limner.model.explaining import Explainer
from limner.model.file import ModelFile
from limner.results.explanation import Explanation
from limner.results.table import Results
from limner.server.core.lanes import Turn
from limner.server.core.served import Served

_MOST_BYTES = 80 * 2**20
_SLOW_SECONDS = 0.2  # a slower explanation has a turn of its own, so as not to hold up quick ones


class Explainers:
    def __init__(self) -> None:
        self._turns = threading.Lock(), threading.Lock()
        self._lock = threading.Lock()
        self._kept: dict[str, tuple[Explainer, int]] = {}  # with its size; the last used is last

    def explain(
        self, served: Served, framed: Pixels, results: Results, is_wanted: Callable[[], bool]
    ) -> Explanation:
        with Turn(self._turns[served.seconds_to_explain > _SLOW_SECONDS], is_wanted):
            return self._explainer(served.model.file).explain(framed, results)

    def _explainer(self, file: ModelFile) -> Explainer:
        size = 2 * len(file.data) + 16 * 2**20  # its weights, and the arena of its runs
        with self._lock:
            entry = self._kept.pop(file.version, None)
            while self._kept and size + sum(kept for _, kept in self._kept.values()) > _MOST_BYTES:
                del self._kept[next(iter(self._kept))]
        entry = entry or (Explainer(file), size)
        with self._lock:
            self._kept[file.version] = entry
        return entry[0]
