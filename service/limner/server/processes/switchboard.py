"""How workers and devices find each other, with no address that another program could use.

Each has a slot, with a mailbox and two times in shared memory. To link to one, a process makes a
pair of sockets and posts one of them. The supervisor holds the mailboxes, so they outlive workers.
Linux only, as more than one worker is.
"""

import math
import mmap
import os
import socket
import time
from typing import NamedTuple

_TRUSTED_SECONDS = 1.5  # after a heartbeat
_LULL_SECONDS = 0.002  # a worker that has had no call for so long is idle


class Wiring(NamedTuple):
    """The descriptors that one process inherits."""

    slot: int
    board: int
    mailbox: int
    doors: list[int]  # to each slot's mailbox

    @property
    def descriptors(self) -> list[int]:
        return [self.board, self.mailbox, *self.doors]


class Board:
    """By slot: until when it counts as alive, and from when as idle."""

    def __init__(self, descriptor: int) -> None:
        times = memoryview(mmap.mmap(descriptor, 0)).cast("d")
        self._alive_until, self._idle_from = times[::2], times[1::2]

    def beat(self, slot: int) -> None:
        self._alive_until[slot] = time.monotonic() + _TRUSTED_SECONDS

    def clear(self, slot: int) -> None:
        self._alive_until[slot] = self._idle_from[slot] = 0.0

    def note_busy(self, slot: int, is_busy: bool) -> None:
        self._idle_from[slot] = math.inf if is_busy else time.monotonic() + _LULL_SECONDS

    def is_alive(self, slot: int) -> bool:
        return time.monotonic() < self._alive_until[slot]

    def is_idle(self, slot: int) -> bool:
        return self._idle_from[slot] < time.monotonic() < self._alive_until[slot]


class Switchboard:
    """The supervisor's side."""

    def __init__(self, slots: int) -> None:
        self._memory = os.memfd_create("limner")
        os.ftruncate(self._memory, 16 * slots)
        self.board = Board(self._memory)
        self._pairs = [socket.socketpair(type=socket.SOCK_DGRAM) for _ in range(slots)]
        for _, door in self._pairs:
            door.setblocking(False)  # a frozen worker's mailbox may be full

    def wiring(self, slot: int) -> Wiring:
        doors = [door.fileno() for _, door in self._pairs]
        return Wiring(slot, self._memory, self._pairs[slot][0].fileno(), doors)
