"""Holds a worker to its memory budget.

Most of the budget is shared out beforehand: admission bounds requests and replies, lanes bound
decoding, and few explainers are kept. What is left is for messages that are still arriving, whose
sizes nobody knows. So a guard watches the process, and has those refused when memory runs short.
"""

import ctypes
import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import psutil

_MIB = 2**20
_BEYOND_THE_QUEUE = 768 * _MIB
_COPIES_OF_A_REQUEST = 2  # as parsed, and as taken out of its message
_BYTES_A_MODEL_BYTE = 5  # the file, its weights as the runtime packs them, and a run's arena
# Below the budget. Handing over one message of the largest size copies it twice.
_MARGIN, _URGENT_MARGIN = 256 * _MIB, 160 * _MIB
_CALM_BYTES, _GROWTH_BYTES = 256 * _MIB, _MIB
_CALM_SECONDS, _ALERT_SECONDS, _TIDYING_SECONDS = 0.05, 0.005, 0.2
_PATIENCE_SECONDS = 5


def memory_budget(max_queued_bytes: int) -> int:
    """The most that a worker takes beyond its loaded models: 1 GiB, by default."""
    return _BEYOND_THE_QUEUE + _COPIES_OF_A_REQUEST * max_queued_bytes


class Arrivals(Protocol):
    """The messages that a transport is receiving."""

    def note_growth(self) -> None: ...

    def fit_into(self, room: int) -> None:
        """Told often how many more bytes they may take."""

    def shed(self, is_urgent: bool) -> None:
        """Told while memory has run short all the same."""


class MemoryGuard:
    """Make it while the worker is at rest."""

    def __init__(self, budget: int, model_bytes: Callable[[], int], arrivals: Arrivals) -> None:
        self._budget, self._model_bytes = budget, model_bytes
        self._foreseen = 0  # what will be in use once the decode under way has all of its memory
        self._arrivals, self._process, self._at_rest = arrivals, psutil.Process(), 0
        self._at_rest = self._used()
        gc.freeze()  # a collection then has little to look through
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        """For one large decode at a time. Holds arrivals back, and waits a little for the rest."""
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        try:
            self._foreseen = self._used() + size
            while self._foreseen > self._budget - _URGENT_MARGIN and time.monotonic() < give_up_at:
                time.sleep(_CALM_SECONDS)
                self._foreseen = self._used() + size
            yield
        finally:
            self._foreseen = 0

    def _used(self) -> int:
        models = _BYTES_A_MODEL_BYTE * self._model_bytes()
        return int(self._process.memory_info().rss) - models - self._at_rest

    def _watch(self) -> None:
        used, tidied_at, grew_at = 0, 0.0, 0.0
        while True:
            is_calm = (
                max(used, self._foreseen) < _CALM_BYTES
                and time.monotonic() > grew_at + _TIDYING_SECONDS
            )
            time.sleep(_CALM_SECONDS if is_calm else _ALERT_SECONDS)
            before, used = used, self._used()
            if used > before + _GROWTH_BYTES:
                grew_at = time.monotonic()
                self._arrivals.note_growth()
            self._arrivals.fit_into(self._budget - _MARGIN - max(used, self._foreseen))
            is_due = time.monotonic() > tidied_at + _TIDYING_SECONDS
            is_raised = max(used, self._foreseen) > _CALM_BYTES
            if used > self._budget - _MARGIN or (is_raised and is_due):
                _give_back_garbage()
                used, tidied_at = self._used(), time.monotonic()
            if used > self._budget - _MARGIN:
                self._arrivals.shed(is_urgent=used > self._budget - _URGENT_MARGIN)


def _give_back_garbage() -> None:
    """A failed call's traceback keeps its message in a cycle. And glibc keeps what is freed in the
    middle of its heap, unless told otherwise."""
    gc.collect()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
