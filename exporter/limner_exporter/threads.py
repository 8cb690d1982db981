"""Spreads work that releases the interpreter lock over the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from limner.cpus import available_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Like `map`; by default on every CPU."""
    pool = ThreadPoolExecutor(threads or available_cpus())
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for every item
