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
# A slower explanation has a turn of its own, so as not to hold up quick ones. Its explainer is not
# kept: a network's runs leave a large arena, and loading it is the lesser part of the work.
_SLOW_SECONDS = 0.5


class Explainers:
    def __init__(self) -> None:
        self._quick, self._slow = threading.Lock(), threading.Lock()
        self._kept: dict[str, tuple[Explainer, int]] = {}  # with its size; the last used is last

    def explain(
        self, served: Served, framed: Pixels, results: Results, is_wanted: Callable[[], bool]
    ) -> Explanation:
        is_slow, file = served.seconds_to_explain > _SLOW_SECONDS, served.model.file
        with Turn(self._slow if is_slow else self._quick, is_wanted):
            return (Explainer(file) if is_slow else self._explainer(file)).explain(framed, results)

    def _explainer(self, file: ModelFile) -> Explainer:
        size = 4 * len(file.data) + 16 * 2**20  # its weights, and the arena of its runs
        entry = self._kept.pop(file.version, None)
        while self._kept and size + sum(kept for _, kept in self._kept.values()) > _MOST_BYTES:
            del self._kept[next(iter(self._kept))]
        explainer, _ = self._kept[file.version] = entry or (Explainer(file), size)
        return explainer
