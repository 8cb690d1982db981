"""Bounds the work that one worker holds, in calls, images and bytes."""

import threading
from collections import Counter

from limner.server.errors import OverloadedError

MAX_CALLS = 256
_SMALL_IMAGES, _SMALL_BYTES = 64, 2**20
_SHARE_FOR_LARGE = 0.75  # the rest is kept for small requests


class Admission:
    def __init__(self, max_images: int, max_bytes: int) -> None:
        self._max_images, self._max_bytes = max_images, max_bytes
        self._lock = threading.Lock()
        self._calls = self._images = self._bytes = 0
        self._by_model: Counter[str] = Counter()

    def admit(self, model: str, images: int, size: int) -> None:
        """Takes room or refuses at once. An idle worker takes any request, so each can succeed."""
        share = 1 if images <= _SMALL_IMAGES and size <= _SMALL_BYTES else _SHARE_FOR_LARGE
        with self._lock:
            if self._calls and (
                self._calls >= share * MAX_CALLS
                or self._images + images > share * self._max_images
                or self._bytes + size > share * self._max_bytes
            ):
                raise OverloadedError(
                    f"the queue is full ({self._calls} calls, {self._images} images, "
                    f"{self._bytes // 2**20} MiB); retry later, or add replicas"
                )
            self._calls += 1
            self._images += images
            self._bytes += size
            self._by_model[model] += images

    def release(self, model: str, images: int, size: int) -> None:
        with self._lock:
            self._calls -= 1
            self._images -= images
            self._bytes -= size
            self._by_model[model] -= images

    def queued_images(self, model: str) -> int:
        return self._by_model[model]
