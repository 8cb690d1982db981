"""Spreads blocks of NumPy work over the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from limner.cpus import available_cpus

Result = TypeVar("Result")

_MOST_THREADS = 4  # the blocks are small, so more would only queue for the interpreter


def in_blocks(work: Callable[..., Result], blocks: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
    """`work(*block)` for each block, in order."""
    pool = ThreadPoolExecutor(min(available_cpus(), _MOST_THREADS))
    try:
        yield from pool.map(lambda block: work(*block), blocks)
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for every block
