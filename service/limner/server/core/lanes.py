"""Lanes, in each of which one piece of work goes at a time, sorted by what it costs.

That bounds the memory of decoding by the sum of the lanes' limits, keeps hundreds of threads from
crowding out the one that accepts calls, and lets no small file wait behind a large one.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from limner.images.costs import Cost
from limner.images.preparing import Admit
from limner.server.errors import CallerLeftError, OverloadedError

# Thumbnails, web pictures, and phone JPEGs. The last lane takes the rest, up to MAX_MEMORY.
_LIMITS = (Cost(4 * 2**20, 0.002), Cost(16 * 2**20, 0.02), Cost(32 * 2**20, 0.2))
_QUICK = Cost(16 * 2**20, 0.002)


class Turn:
    """A context manager that waits for a lock, and gives up if the caller has left by then."""

    __slots__ = ("_is_wanted", "_lock")

    def __init__(self, lock: threading.Lock, is_wanted: Callable[[], bool]) -> None:
        self._lock, self._is_wanted = lock, is_wanted

    def __enter__(self) -> None:
        # A long wait is broken now and then, so that a caller that has left holds no room.
        while not self._lock.acquire(timeout=0.5):
            if not self._is_wanted():
                raise CallerLeftError
        if not self._is_wanted():
            self._lock.release()
            raise CallerLeftError

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


class Lanes:
    def __init__(self) -> None:
        self.locks = [threading.Lock() for _ in range(len(_LIMITS) + 1)]
        # Entered with its size around each decode in the last lane.
        self.room_for: Callable[[int], AbstractContextManager[object]] = nullcontext


class Turns:
    """One slice's way through the lanes: a context manager that gives what admits each image.

    Thumbnails in a row share a turn, as a switch of threads costs a good part of decoding one.
    """

    def __init__(self, lanes: Lanes, is_wanted: Callable[[], bool]) -> None:
        self._lanes, self._is_wanted = lanes, is_wanted
        self._shared: Turn | None = None

    def __enter__(self) -> Admit:
        return self._admit

    def __exit__(self, *exception: object) -> None:
        if self._shared:
            self._shared.__exit__()
            self._shared = None

    def _admit(self, cost: Cost) -> AbstractContextManager[object]:
        lane = _lane(cost)
        turn = Turn(self._lanes.locks[lane], self._is_wanted)
        if lane:
            self.__exit__()
            return turn if lane < len(_LIMITS) else self._announced(turn, cost.memory)
        if not self._shared:
            turn.__enter__()
            self._shared = turn
        return nullcontext()

    @contextmanager
    def _announced(self, turn: Turn, memory: int) -> Iterator[None]:
        with turn, self._lanes.room_for(memory):
            yield


def quick_turn(cost: Cost) -> AbstractContextManager[None]:
    """For the one thread that must not be held up, and is a lane of its own."""
    if cost.memory > _QUICK.memory or cost.seconds > _QUICK.seconds:
        raise OverloadedError
    return nullcontext()


def _lane(cost: Cost) -> int:
    for lane, (memory, seconds) in enumerate(_LIMITS):
        if cost.memory <= memory and cost.seconds <= seconds:
            return lane
    return len(_LIMITS)
