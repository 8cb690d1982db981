"""Progress on stderr: a bar on a terminal, and a log line a stage anywhere else."""

import logging
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import track

log = logging.getLogger("limner_exporter")

Step = TypeVar("Step")

_is_hushed = ContextVar("is_hushed", default=False)


def stage(description: str, steps: Iterable[Step], total: int | None = None) -> Iterator[Step]:
    """Yields the steps. Silent unless the package's logger is at level INFO."""
    console = Console(stderr=True)
    if _is_hushed.get() or not log.isEnabledFor(logging.INFO):
        yield from steps
    elif console.is_terminal:
        yield from track(steps, f"{description:<22}", total, console=console)
    else:
        log.info("%s", description)
        yield from steps


def quietly(steps: Iterable[Step]) -> Iterator[Step]:
    """Silences the stages within each step."""
    for step in steps:
        _is_hushed.set(True)
        try:
            yield step
        finally:
            _is_hushed.set(False)
