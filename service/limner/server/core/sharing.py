"""Shares a call's slices with other workers that have nothing to do.

A connection is held by one worker, so this is how one caller, or one large call, uses every core.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, Protocol, TypeVar

from limner.results.table import Results
from limner.server.core.served import Images, Served

Part = TypeVar("Part")

_threads = ThreadPoolExecutor(1024)  # started only as needed: one for each helper at work


class Helper(Protocol):
    """Another worker, lent to one thread until it is given back."""

    loans: int  # to how many threads, each of which has a slice with it

    @property
    def is_idle(self) -> bool: ...

    def classify(self, served: Served, images: Images) -> Results | None:
        """None if the images must be classified here after all."""

    def give_back(self) -> None: ...


class Helpers(Protocol):
    def borrow(self) -> Helper | None: ...


class SharedCall(Generic[Part]):
    """The calling thread works through the slices, and a thread for each helper does likewise."""

    def __init__(
        self,
        served: Served,
        slices: list[Images],
        classify: Callable[[Images], Results],
        finish: Callable[[Images, Results], Part],
    ) -> None:
        self._served, self._classify, self._finish = served, classify, finish
        self._left = deque(enumerate(slices))
        self._parts: dict[int, Part] = {}
        self._has_ended = False

    def parts(self, helpers: Helpers) -> list[Part]:
        """What `finish` made of each slice, in order."""
        helping: list[Future[None]] = []
        try:
            while (own := self._next()) or helping:
                if own is None:
                    helping.pop().result()
                    continue
                while len(helping) < len(self._left) and (helper := helpers.borrow()):
                    helping.append(_threads.submit(self._help, helper))
                self._parts[own[0]] = self._finish(own[1], self._classify(own[1]))
                for ended in [each for each in helping if each.done()]:
                    helping.remove(ended)
                    ended.result()  # raises what its thread raised
        finally:
            self._has_ended = True
        return [self._parts[position] for position in range(len(self._parts))]

    def _help(self, helper: Helper) -> None:
        try:
            while self._is_worth_asking(helper) and (taken := self._next()):
                position, images = taken
                if (results := helper.classify(self._served, images)) is None:
                    self._left.appendleft(taken)
                    return
                self._parts[position] = self._finish(images, results)
        finally:
            helper.give_back()

    def _is_worth_asking(self, helper: Helper) -> bool:
        """The last slices must not queue at a helper while the calling thread runs out of work."""
        return not self._has_ended and helper.is_idle and len(self._left) >= helper.loans

    def _next(self) -> tuple[int, Images] | None:
        try:
            return self._left.popleft()
        except IndexError:
            return None
