"""Reads a call's messages on a second thread, so that its handler can end it at any time."""

import math
import queue
import threading
import time
from collections.abc import Callable, Iterator

import grpc

from limner.limits import MAX_MESSAGE_BYTES
from limner.server.errors import CallerLeftError, OverloadedError, RefusalError

SMALL_BYTES = 2**20
_AHEAD_MESSAGES, _AHEAD_BYTES = 256, 2**18  # of a stream, unanswered
_WAITING_SECONDS = 0.5  # a message that waits for room asks again sooner than this


class Reader:
    """It reads ahead of the answers while the messages are small."""

    def __init__(
        self, requests: Iterator[bytes], wait_for_turn: Callable[["Reader"], None] | None = None
    ) -> None:
        """A stream has `wait_for_turn`, for before each message that may be large."""
        self._requests, self._wait_for_turn = requests, wait_for_turn
        self._inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._answered = threading.Condition()
        self._messages = self._bytes = 0  # read, and not yet answered
        self._is_over = False
        self.failure: RefusalError | None = None
        self.expected_bytes = MAX_MESSAGE_BYTES  # the last message's size, once there is one
        self.reading_since: float | None = None
        self._waited_at = -math.inf

    @property
    def holds_much(self) -> bool:
        return self._bytes > SMALL_BYTES

    def may_wait(self) -> bool:
        """Asked again and again while its message waits for room."""
        self._waited_at = time.monotonic()
        return not self.failure

    def is_waiting(self) -> bool:
        """With a large message that no admission has accounted for."""
        return self.holds_much and time.monotonic() - self._waited_at < _WAITING_SECONDS

    def is_reading(self, after: float = -math.inf, before: float = math.inf) -> bool:
        """Whether it is, and began between those times."""
        since = self.reading_since
        return not self.failure and since is not None and after < since < before

    def take(self) -> list[bytes]:
        """Waits for messages, and gives all that have arrived; none at the end."""
        messages: list[bytes] = []
        while not messages or not self._inbox.empty():
            if (message := self._inbox.get()) is None:
                self._inbox.put(None)
                break
            messages.append(message)
        if self.failure:
            raise self.failure
        return messages

    def note_answered(self, messages: int, size: int) -> None:
        with self._answered:
            self._messages -= messages
            self._bytes -= size
            self._answered.notify()

    def end(self, failure: RefusalError | None = None) -> None:
        """From any thread. Only the first end counts."""
        with self._answered:
            if not self._is_over:
                self._is_over, self.failure = True, failure
                self._inbox.put(None)
                self._answered.notify()

    def cancel(self) -> None:
        self.end(OverloadedError("too many large messages are arriving at once; retry later"))

    def read(self) -> None:
        try:
            while self._may_read() and self._read_one() and self._wait_for_turn:
                pass
        except grpc.RpcError:
            self.end(CallerLeftError())
        self.end()

    def _may_read(self) -> bool:
        if self._messages >= _AHEAD_MESSAGES or self._bytes >= _AHEAD_BYTES:
            with self._answered:
                while not self._is_over and (
                    self._messages >= _AHEAD_MESSAGES or self._bytes >= _AHEAD_BYTES
                ):
                    self._answered.wait()
        if self._wait_for_turn and self.expected_bytes > SMALL_BYTES and not self._is_over:
            self._wait_for_turn(self)
        return not self._is_over

    def _read_one(self) -> bool:
        self.reading_since = time.monotonic()
        if (message := next(self._requests, None)) is None:
            return False
        self.expected_bytes = len(message)
        with self._answered:
            self._messages += 1
            self._bytes += len(message)
        self.reading_since = None
        self._inbox.put(message)
        return True
