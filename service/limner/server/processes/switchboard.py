"""How workers and devices find each other, with no address that another program could use.

Each has a slot, with a mailbox and two numbers in shared memory. To link to one, a process makes a
pair of sockets and posts one of them. The supervisor holds the mailboxes, so they outlive workers.
Linux only, as more than one worker is.
"""

import math
import mmap
import os
import socket
import time
from typing import NamedTuple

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
    """By slot: whether it is alive, as the supervisor judges, and from when it is idle."""

    def __init__(self, descriptor: int) -> None:
        numbers = memoryview(mmap.mmap(descriptor, 0)).cast("d")
        self._is_alive, self._idle_from = numbers[::2], numbers[1::2]

    def note_alive(self, slot: int, is_alive: bool) -> None:
        self._is_alive[slot] = is_alive

    def note_busy(self, slot: int, is_busy: bool) -> None:
        self._idle_from[slot] = math.inf if is_busy else time.monotonic() + _LULL_SECONDS

    def is_alive(self, slot: int) -> bool:
        return bool(self._is_alive[slot])

    def is_idle(self, slot: int) -> bool:
        return bool(self._is_alive[slot]) and self._idle_from[slot] < time.monotonic()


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
