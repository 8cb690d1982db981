"""Holds a worker to its memory budget.

Most of the budget is shared out beforehand: admission bounds requests and replies, lanes bound
decoding, and few explainers are kept. What is left is for messages that are still arriving, whose
sizes nobody knows. So a guard watches the process, and has those refused when memory runs short.
"""

import ctypes
import sys
import threading
import time
from collections.abc import Callable

import psutil

_MIB = 2**20
_BEYOND_THE_QUEUE = 768 * _MIB
_COPIES_OF_A_REQUEST = 2  # as parsed, and as taken out of its message
_BYTES_A_MODEL_BYTE = 4  # the file, its weights as the runtime packs them, and a run's arena
# Below the budget. Handing over one message of the largest size copies it twice.
_MARGIN, _URGENT_MARGIN = 224 * _MIB, 160 * _MIB
_CALM_BYTES = 256 * _MIB
_CALM_SECONDS, _ALERT_SECONDS, _TRIMMING_SECONDS = 0.05, 0.005, 0.2


def memory_budget(max_queued_bytes: int) -> int:
    """The most that a worker takes beyond its loaded models: 1 GiB, by default."""
    return _BEYOND_THE_QUEUE + _COPIES_OF_A_REQUEST * max_queued_bytes


class MemoryGuard:
    """Make it while the worker is at rest. `shed` is told whether the need is urgent."""

    def __init__(
        self, budget: int, model_bytes: Callable[[], int], shed: Callable[[bool], None]
    ) -> None:
        self._budget, self._model_bytes, self._shed = budget, model_bytes, shed
        self._process, self._at_rest = psutil.Process(), 0
        self._at_rest = self._used()
        threading.Thread(target=self._watch, daemon=True).start()

    def _used(self) -> int:
        models = _BYTES_A_MODEL_BYTE * self._model_bytes()
        return int(self._process.memory_info().rss) - models - self._at_rest

    def _watch(self) -> None:
        trim, trimmed_at = _trimmer(), 0.0
        while True:
            if (used := self._used()) < _CALM_BYTES:
                time.sleep(_CALM_SECONDS)
                continue
            if used > self._budget - _MARGIN or time.monotonic() > trimmed_at + _TRIMMING_SECONDS:
                trim()
                used, trimmed_at = self._used(), time.monotonic()
            if used > self._budget - _MARGIN:
                self._shed(used > self._budget - _URGENT_MARGIN)
            time.sleep(_ALERT_SECONDS)


def _trimmer() -> Callable[[], object]:
    """glibc keeps what is freed in the middle of its heap, unless told to give it back."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    return lambda: trim and trim(0)
