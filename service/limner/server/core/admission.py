"""Bounds the work that one worker holds: in calls, images, bytes and each model's seconds."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable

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

    def __init__(self, most: int) -> None:
        self.most, self.taken = most, [0, 0]  # by the small, and by the large

    def fits(self, amount: int, is_large: bool) -> bool:
        small, large = self.taken
        if is_large:
            return not large or small + large + amount <= (1 - _SHARE_FOR_SMALL) * self.most
        return small + large + amount <= self.most or small <= _SHARE_FOR_SMALL * self.most


Claim = tuple[tuple[_Room, int, bool], ...]  # of each room: how much, and whether as a large taker


class Admission:
    """Each `take` refuses at once, unless it may wait: it then does while `is_patient` holds."""

    def __init__(self, max_images: int, max_bytes: int) -> None:
        self._calls, self._images = _Room(MAX_CALLS), _Room(max_images)
        self._bytes = _Room(max_bytes)
        self._microseconds: dict[str, _Room] = defaultdict(
            lambda: _Room(MAX_QUEUED_SECONDS * 10**6)
        )
        self._images_by_model: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._released = threading.Condition(self._lock)
        self._waiting = 0

    @property
    def calls(self) -> int:
        return sum(self._calls.taken)

    def queued_images(self, model: str) -> int:
        return self._images_by_model[model]

    def take_bytes(self, size: int, is_patient: Callable[[], bool] | None) -> Claim:
        claim = ((self._bytes, size, size > _SMALL_BYTES),)
        with self._lock:
            self._take(claim, is_patient)
        return claim

    def take_work(
        self,
        model: str,
        images: int,
        size: int,
        seconds: float,
        is_patient: Callable[[], bool] | None,
    ) -> Claim:
        """A slow model's calls are large ones, which leaves room for a fast model's."""
        is_large = images > _SMALL_IMAGES or size > _SMALL_BYTES or seconds > _SMALL_SECONDS
        with self._lock:
            claim = (
                (self._images, images, is_large),
                (self._calls, 1, is_large),
                (
                    self._microseconds[model],
                    int(seconds * 10**6),
                    seconds > MAX_QUEUED_SECONDS / 20,
                ),
            )
            self._take(claim, is_patient)
            self._images_by_model[model] += images
        return claim

    def release(self, claim: Claim, model: str = "") -> None:
        """`model` is for a claim of `take_work`."""
        with self._lock:
            for room, amount, is_large in claim:
                room.taken[is_large] -= amount
            if model:
                self._images_by_model[model] -= claim[0][1]
            if self._waiting:
                self._released.notify()

    def _take(self, claim: Claim, is_patient: Callable[[], bool] | None) -> None:
        while not _fits(claim):
            if not (is_patient and is_patient()):
                raise OverloadedError(
                    f"the queue is full ({self.calls} calls, {sum(self._images.taken)} images, "
                    f"{sum(self._bytes.taken) // 2**20} MiB); retry later, or add replicas"
                )
            self._waiting += 1
            self._released.wait(_PATIENCE_SECONDS)
            self._waiting -= 1
        for room, amount, is_large in claim:
            room.taken[is_large] += amount


def _fits(claim: Claim) -> bool:
    return all(room.fits(amount, is_large) for room, amount, is_large in claim)
