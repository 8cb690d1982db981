"""Reads messages within the worker's memory budget.

gRPC tells a message's size only once all of it has arrived, and a read cannot be taken back. Until
one is posted, though, flow control holds the sender to a small window. So:

- while memory is ample, a few calls at a time are read by their own handlers, which is quickest,
  and so is a crowd whose messages have all been small; these can only be cancelled;
- any others, and all streams, are read on a second thread, so that their handlers can refuse them
  halfway, with a reason;
- a stream whose next message may be large waits its turn to read it.
"""

import math
import queue
import threading
import time
from collections.abc import Iterator, Sequence

import grpc

from limner.limits import MAX_MESSAGE_BYTES
from limner.server.errors import (
    BadRequestError,
    CallerLeftError,
    OverloadedError,
    RefusalError,
)
from limner.server.grpc.threads import HandlerThreads

_OWN_READS = 3
_TRUSTED_CROWD = 32  # small messages in a row that arrived in a crowd
_AHEAD_MESSAGES, _AHEAD_BYTES = 256, 2**18  # of a stream, unanswered
_SMALL_BYTES = 2**20
_EXPECTED_BYTES = 4 * MAX_MESSAGE_BYTES  # of all the streams that have a turn
# A stream that has sent no message for so long is taken to be idle, and loses its turn: in a quiet
# worker, and in one whose memory is growing.
_SILENT_SECONDS, _TRANSFER_SECONDS = 0.5, 3
_LONGEST_WAIT_SECONDS = 20  # for a turn
_SLOW_SECONDS = 0.1  # a small message has arrived by then


class Reader:
    """Reads a call's messages on another thread, ahead of their answers while they are small."""

    def __init__(self, intake: "Intake", requests: Iterator[bytes], is_stream: bool) -> None:
        self._intake, self._requests, self._is_stream = intake, requests, is_stream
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
        return self._bytes > _SMALL_BYTES

    def may_wait(self) -> bool:
        """Asked again and again while its message waits for room."""
        self._waited_at = time.monotonic()
        return not self.failure

    def is_suspect(self) -> bool:
        """Whether it may hold much memory that no admission has accounted for."""
        now = time.monotonic()
        is_waiting = self.holds_much and now - self._waited_at < _SILENT_SECONDS
        is_slow = now - (self.reading_since or now) > _SLOW_SECONDS
        return not self.failure and (is_waiting or is_slow)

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
            while self._may_read() and self._read_one() and self._is_stream:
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
        if self._is_stream and self.expected_bytes > _SMALL_BYTES and not self._is_over:
            self._intake.wait_for_turn(self)
        return not self._is_over

    def _read_one(self) -> bool:
        self.reading_since = time.monotonic()
        if (message := next(self._requests, None)) is None:
            return False
        self.expected_bytes = len(message)
        if len(message) > _SMALL_BYTES:
            self._intake.note_growth()
        with self._answered:
            self._messages += 1
            self._bytes += len(message)
        self.reading_since = None
        self._inbox.put(message)
        return True


class Intake:
    def __init__(self, threads: HandlerThreads) -> None:
        self._threads = threads
        self._own_reads: dict[grpc.ServicerContext, float] = {}  # since when
        self._large_replies: dict[grpc.ServicerContext, float] = {}
        self._single_reads: set[Reader] = set()
        self.streams: set[Reader] = set()
        self._turns = threading.Lock()
        self._grew_at = self._crowded_at = -math.inf
        self._small_in_crowd = 0
        self.is_tight = False

    def receive(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        """A call's one message."""
        now, is_crowded = time.monotonic(), len(self._own_reads) >= _OWN_READS
        if is_crowded and now > self._crowded_at + _SILENT_SECONDS:
            self._small_in_crowd = 0
        if self.is_tight or (is_crowded and self._small_in_crowd < _TRUSTED_CROWD):
            message = self._read_aside(requests)
        else:
            self._own_reads[context] = now
            try:
                message = next(requests, None)
            except grpc.RpcError:
                raise CallerLeftError from None
            finally:
                del self._own_reads[context]
        if message is None:
            raise BadRequestError("the call has no request message")
        if len(message) > _SMALL_BYTES:
            self._small_in_crowd = 0
        elif is_crowded:
            self._small_in_crowd, self._crowded_at = self._small_in_crowd + 1, now
        return message

    def _read_aside(self, requests: Iterator[bytes]) -> bytes | None:
        self._single_reads.add(reader := Reader(self, requests, is_stream=False))
        try:
            self._threads.submit(reader.read)
            return next(iter(reader.take()), None)
        finally:
            self._single_reads.discard(reader)

    def open_stream(self, requests: Iterator[bytes]) -> Reader:
        self.streams.add(reader := Reader(self, requests, is_stream=True))
        self._threads.submit(reader.read)
        return reader

    def close_stream(self, reader: Reader) -> None:
        self.streams.discard(reader)
        reader.end()

    def wait_for_turn(self, reader: Reader) -> None:
        """Waits long only while large messages may really be arriving."""
        asked_at = time.monotonic()
        with self._turns:
            while True:
                now = time.monotonic()
                is_growing = now < self._grew_at + _SILENT_SECONDS
                if now > asked_at + (_LONGEST_WAIT_SECONDS if is_growing else _SILENT_SECONDS):
                    break
                idle_before = now - (_TRANSFER_SECONDS if is_growing else _SILENT_SECONDS)
                expected = sum(
                    other.expected_bytes
                    for other in list(self.streams)
                    if other.holds_much or (other.reading_since or -math.inf) > idle_before
                )
                if expected + reader.expected_bytes <= _EXPECTED_BYTES:
                    break
                time.sleep(0.005)
            reader.reading_since = time.monotonic()

    def send(self, replies: list[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        """A stream's replies. A caller that does not read a large one leaves it in memory."""
        if len(replies[0]) > _SMALL_BYTES:
            self._large_replies[context] = time.monotonic()
        try:
            yield from replies
        finally:
            self._large_replies.pop(context, None)

    def note_growth(self) -> None:
        self._grew_at, self._small_in_crowd = time.monotonic(), 0

    def shed(self, is_urgent: bool) -> None:
        """Refuses some of the calls that may be filling memory, the likeliest first."""
        streams = _suspects(self.streams)[::-1]  # the longest reads are the idle ones
        own_reads = _older_than(_SLOW_SECONDS, self._own_reads)
        kinds: list[Sequence[Reader | grpc.ServicerContext]] = [
            _older_than(_TRANSFER_SECONDS, self._large_replies),
            _suspects(self._single_reads),
            own_reads[:-_OWN_READS],
            [reader for reader in streams if reader.expected_bytes > _SMALL_BYTES],
            *([list(self._large_replies), streams, own_reads] if is_urgent else []),
        ]
        victims = next(filter(None, kinds), [])
        for victim in victims[: 1 + len(victims) // 8]:
            victim.cancel()


def _older_than(
    seconds: float, since: dict[grpc.ServicerContext, float]
) -> list[grpc.ServicerContext]:
    before = time.monotonic() - seconds
    return [context for context, began in list(since.items()) if began < before]


def _suspects(readers: set[Reader]) -> list[Reader]:
    """Those that have been reading longest come first."""
    ordered = sorted(readers, key=lambda reader: reader.reading_since or math.inf)
    return [reader for reader in ordered if reader.is_suspect()]
