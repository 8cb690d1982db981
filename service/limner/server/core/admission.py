"""Bounds the work that one worker holds: in calls, images, bytes and each model's seconds."""

import threading
from collections import defaultdict
from collections.abc import Callable
from itertools import starmap

from limner.server.errors import OverloadedError

MAX_CALLS = 256
MAX_QUEUED_SECONDS = 10  # of one model's runs
_SMALL_IMAGES, _SMALL_BYTES, _SMALL_SECONDS = 64, 2**20, 0.005
_SHARE_FOR_SMALL = 0.25
_PATIENCE_SECONDS = 0.1  # between looks at whether a waiting caller is still there


class _Room:
    """So much of one thing. A share is kept for small takers, and one large taker always fits, so
    neither kind can shut the other out."""

    __slots__ = ("most", "taken")

    def __init__(self, most: float) -> None:
        self.most, self.taken = most, [0, 0]  # by the small, and by the large

    def fits(self, amount: int, is_large: bool) -> bool:
        small, large = self.taken
        if is_large:
            return not large or small + large + amount <= (1 - _SHARE_FOR_SMALL) * self.most
        return small + large + amount <= self.most or small <= _SHARE_FOR_SMALL * self.most


Claim = tuple[tuple[_Room, int, bool], ...]  # of each room: how much, and whether as a large taker
Patience = Callable[[], bool] | None


class Admission:
    """Each `take` refuses at once, unless it may wait: it then does while `is_patient` holds."""

    def __init__(self, max_images: int, max_bytes: int) -> None:
        # Told when the worker gets its first call, and when it ends its last.
        self.note_busy: Callable[[bool], None] = lambda is_busy: None
        self._calls, self._images = _Room(MAX_CALLS), _Room(max_images)
        self._bytes = _Room(max_bytes)
        self._microseconds: dict[str, _Room] = defaultdict(lambda: _Room(MAX_QUEUED_SECONDS * 1e6))
        self._images_by_model: dict[str, int] = defaultdict(int)
        self._lock = threading.Lock()
        self._released = threading.Condition(self._lock)
        self._waiting = self._working = 0
        self.is_swamped = False  # from having all the calls that it may, until half have ended

    def queued_images(self, model: str) -> int:
        return self._images_by_model.get(model, 0)

    def refusal(self) -> OverloadedError:
        return OverloadedError(
            f"the queue is full ({self._working} calls, {sum(self._images.taken)} images, "
            f"{sum(self._bytes.taken) // 2**20} MiB); retry later, or add replicas"
        )

    def take_bytes(self, size: int, is_patient: Patience) -> Claim:
        claim = ((self._bytes, size, size > _SMALL_BYTES),)
        with self._lock:
            self._take(claim, is_patient)
        return claim

    def release_bytes(self, claim: Claim) -> None:
        with self._lock:
            self._release(claim)

    def take_work(
        self, model: str, images: int, size: int, seconds: float, is_patient: Patience
    ) -> Claim:
        """A slow model's calls are large ones, which leaves room for a fast model's."""
        is_large = images > _SMALL_IMAGES or size > _SMALL_BYTES or seconds > _SMALL_SECONDS
        with self._lock:
            claim = (
                (self._images, images, is_large),
                (self._calls, 1, is_large),
                (self._microseconds[model], int(seconds * 1e6), seconds > MAX_QUEUED_SECONDS / 20),
            )
            self._take(claim, is_patient)
            self._images_by_model[model] += images
            self._working += 1
            self.is_swamped |= self._working >= MAX_CALLS
            if self._working == 1:
                self.note_busy(True)
        return claim

    def release_work(self, model: str, images: int, claim: Claim) -> None:
        with self._lock:
            self._release(claim)
            self._images_by_model[model] -= images
            self._working -= 1
            self.is_swamped &= self._working > MAX_CALLS // 2
            if not self._working:
                self.note_busy(False)

    def _take(self, claim: Claim, is_patient: Patience) -> None:
        while not all(starmap(_Room.fits, claim)):
            if not (is_patient and is_patient()):
                raise self.refusal()
            self._waiting += 1
            self._released.wait(_PATIENCE_SECONDS)
            self._waiting -= 1
        for room, amount, is_large in claim:
            room.taken[is_large] += amount

    def _release(self, claim: Claim) -> None:
        for room, amount, is_large in claim:
            room.taken[is_large] -= amount
        if self._waiting:
            self._released.notify()
