"""Takes declined pictures from the request path, and saves them on a thread of its own."""

import io
import queue
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import numpy as np
from PIL import Image

from limner.arrays import Pixels
from limner.images.decoding import suffix_of
from limner.results.prediction import Outcome
from limner.results.table import Results
from limner.server.keeping.folder import Folder, Record, digest
from limner.server.logs import log

_MAX_WAITING_BYTES = 32 * 2**20  # but one picture of any size may wait
_BYTES_AN_ENTRY = 8 * 2**10  # at least, so that no more than 4,096 pictures wait
# The thread's share of a CPU, so that a flood of declined pictures leaves the rest to the calls.
# What it leaves unused is saved up for a while, so a burst is written at once.
_CPU_SHARE, _SAVED_UP_SECONDS = 0.1, 15
_CLOSING_SECONDS = 1.0

# As it was sent, and its record but for the file's name.
_Waiting = tuple[bytes | Pixels, Record]


class Keeper:
    def __init__(self, folder: str, max_bytes: int, count: Callable[..., None]) -> None:
        """`count(model, result, by=1)` is told what becomes of each picture."""
        self._folder, self._count = Folder(folder, max_bytes), count
        self._queue: queue.SimpleQueue[_Waiting | None] = queue.SimpleQueue()
        self._lock, self._waiting_bytes = threading.Lock(), 0
        self._closing = threading.Event()
        self._is_failing = False
        self._thread = threading.Thread(target=self._save_all, name="keeper", daemon=True)
        self._thread.start()

    def offer(self, images: Sequence[bytes] | Pixels, results: Results) -> None:
        """Never waits for the disk: what finds no room in the queue is dropped."""
        declined = np.flatnonzero(results.has(Outcome.UNSURE) | results.has(Outcome.UNFAMILIAR))
        dropped = 0
        for row in declined.tolist():
            image = images[row]
            if self._take_room(_size(image)):
                # A copy, as a view would keep its whole request alive.
                own = image.copy() if isinstance(image, np.ndarray) else image
                self._queue.put((own, _record(results, row)))
            else:
                dropped += 1
        if dropped:
            self._count(results.legend.model, "dropped", by=dropped)

    def close(self) -> None:
        """Saves what is waiting, unless the disk is slow."""
        self._closing.set()
        self._queue.put(None)
        self._thread.join(_CLOSING_SECONDS)

    def _take_room(self, size: int) -> bool:
        with self._lock:
            has_room = not self._waiting_bytes or self._waiting_bytes + size <= _MAX_WAITING_BYTES
            self._waiting_bytes += size * has_room
        return has_room

    def _save_all(self) -> None:
        rested_at = 0.0
        while waiting := self._queue.get():
            started = time.thread_time()
            self._count(waiting[1].model, self._save(*waiting))
            with self._lock:
                self._waiting_bytes -= _size(waiting[0])
            del waiting
            now, spent = time.monotonic(), time.thread_time() - started
            rested_at = max(rested_at, now - _SAVED_UP_SECONDS) + spent / _CPU_SHARE
            self._closing.wait(rested_at - now)

    def _save(self, image: bytes | Pixels, record: Record) -> str:
        try:
            file = _as_png(image) if isinstance(image, np.ndarray) else image
            record.file = digest(file) + suffix_of(file)
            result = self._folder.add(file, record)
        except Exception as error:  # whatever it was, the next picture gets its chance
            if not self._is_failing:
                log.warning("Cannot keep declined pictures", extra={"cause": str(error)})
            self._is_failing = True
            return "dropped"
        self._is_failing &= result != "kept"
        return result


def _size(image: bytes | Pixels) -> int:
    return max(_BYTES_AN_ENTRY, image.nbytes if isinstance(image, np.ndarray) else len(image))


def _record(results: Results, row: int) -> Record:
    legend = results.legend
    numbers = results.outcome[row], results.best_guess[row], results.sign[row]
    words = legend.words(*map(int, numbers))
    return Record(
        file="",
        model=legend.model,
        model_version=legend.version,
        outcome=str(words.outcome),
        best_guess=words.best_guess,
        confidence=float(results.confidence[row]),
        strangeness=float(results.strangeness[row]),
        sign=words.sign,
        kept_at=datetime.now(UTC),
    )


def _as_png(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
