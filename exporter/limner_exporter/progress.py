"""Progress on stderr: a bar on a terminal, and log lines anywhere else. Both give the time left."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.progress import track

log = logging.getLogger("limner_exporter")

Step = TypeVar("Step")

_FIRST_LINE = 5  # seconds into a stage; the gaps then double
_LONGEST_GAP = 30

_is_hushed = ContextVar("is_hushed", default=False)


def stage(
    description: str,
    steps: Iterable[Step],
    total: int | None = None,
    clock: Callable[[], float] = time.monotonic,
) -> Iterator[Step]:
    """Yields the steps. Silent unless the package's logger is at level INFO."""
    console = Console(stderr=True)
    if _is_hushed.get() or not log.isEnabledFor(logging.INFO):
        yield from steps
    elif console.is_terminal:
        yield from track(steps, f"{description:<22}", total, console=console)
    else:
        yield from _logged(description, steps, total or length_hint(steps), clock)


def quietly(steps: Iterable[Step]) -> Iterator[Step]:
    """Silences the stages within each step."""
    for step in steps:
        token = _is_hushed.set(True)
        try:
            yield step
        finally:
            _is_hushed.set(token.old_value is True)


def _logged(
    description: str, steps: Iterable[Step], total: int, clock: Callable[[], float]
) -> Iterator[Step]:
    log.info("%s", description)
    start, due = clock(), float(_FIRST_LINE)
    for done, step in enumerate(steps, start=1):
        yield step
        if done < total and (spent := clock() - start) >= due:
            left = _in_words(spent * (total - done) / done)
            log.info("%s: %d%%, about %s left", description, 100 * done // total, left)
            due = spent + min(spent, _LONGEST_GAP)


def _in_words(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
