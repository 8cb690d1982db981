"""Spreads blocks of NumPy work over the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_blocks(
    work: Callable[..., Result], blocks: Iterable[tuple[Any, ...]], threads: int
) -> Iterator[Result]:
    """`work(*block)` for each block, in order."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(lambda block: work(*block), blocks)
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for every block
