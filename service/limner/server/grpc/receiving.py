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
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence

import grpc

from limner.limits import MAX_MESSAGE_BYTES
from limner.server.errors import BadRequestError, CallerLeftError
from limner.server.grpc.reader import SMALL_BYTES, Reader
from limner.server.grpc.threads import HandlerThreads

_OWN_READS = 3
_TRUSTED_CROWD = 32  # small messages in a row that arrived in a crowd
_AMPLE_BYTES = 8 * MAX_MESSAGE_BYTES
_EXPECTED_BYTES = 4 * MAX_MESSAGE_BYTES  # of all the streams that have a turn
# A stream that has sent no message for so long is taken to be idle, and loses its turn: in a quiet
# worker, and in one whose memory is growing.
_SILENT_SECONDS, _TRANSFER_SECONDS = 0.5, 3
_LONGEST_WAIT_SECONDS = 20  # for a turn, while memory is ample
# A small message has arrived after so long, and so many looks: those slow down when Python does.
_SLOW_SECONDS, _LOOKS = 0.1, 6
_SPARED = 1  # the newest slow read may be of a small message, held up by the large ones

Victims = Sequence[Reader | grpc.ServicerContext]


class Intake:
    def __init__(self, threads: HandlerThreads) -> None:
        self._threads = threads
        self._own_reads: dict[grpc.ServicerContext, float] = {}  # since when
        self._large_replies: dict[grpc.ServicerContext, float] = {}
        self._single_reads: set[Reader] = set()
        self.streams: set[Reader] = set()
        self._turns = threading.Lock()
        self._grew_at = self._crowded_at = self._small_began_at = -math.inf
        self._small_in_crowd = 0
        self._room = _AMPLE_BYTES
        self._looks = deque([-math.inf], _LOOKS)  # when `fit_into` was last called

    def receive(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        """A call's one message."""
        now, is_crowded = time.monotonic(), len(self._own_reads) >= _OWN_READS
        if is_crowded and now > self._crowded_at + _SILENT_SECONDS:
            self._small_in_crowd = 0
        if self._room < _AMPLE_BYTES or (is_crowded and self._small_in_crowd < _TRUSTED_CROWD):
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
        if len(message) > SMALL_BYTES:
            self._small_in_crowd = 0
            return message
        self._small_began_at = now
        if is_crowded:
            self._small_in_crowd, self._crowded_at = self._small_in_crowd + 1, now
        return message

    def _read_aside(self, requests: Iterator[bytes]) -> bytes | None:
        self._single_reads.add(reader := Reader(requests))
        try:
            self._threads.submit(reader.read)
            return next(iter(reader.take()), None)
        finally:
            self._single_reads.discard(reader)

    def open_stream(self, requests: Iterator[bytes]) -> Reader:
        self.streams.add(reader := Reader(requests, self._wait_for_turn))
        self._threads.submit(reader.read)
        return reader

    def close_stream(self, reader: Reader) -> None:
        self.streams.discard(reader)
        reader.end()

    def send(self, replies: list[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        """A stream's replies. A caller that does not read a large one leaves it in memory."""
        if len(replies[0]) > SMALL_BYTES:
            self._large_replies[context] = time.monotonic()
        try:
            yield from replies
        finally:
            self._large_replies.pop(context, None)

    def note_growth(self) -> None:
        self._grew_at, self._small_in_crowd = time.monotonic(), 0

    def fit_into(self, room: int) -> None:
        """Refuses the messages under way that would not fit, were each as large as it may be."""
        self._room = room
        self._looks.append(now := time.monotonic())
        if room >= _AMPLE_BYTES:
            return
        own_reads = _began_before(self._slow_before(), self._own_reads)
        singles = self._slow(self._single_reads)
        room -= MAX_MESSAGE_BYTES * (len(own_reads[-_OWN_READS:]) + len(singles[:_SPARED]))
        streams = [s for s in self._slow(self.streams) if s.is_reading(now - _TRANSFER_SECONDS)]
        for reader in (*streams, *singles[_SPARED:]):
            room -= reader.expected_bytes
            if room < 0 and reader.expected_bytes > SMALL_BYTES:
                reader.cancel()
        for context in own_reads[:-_OWN_READS][max(0, room // MAX_MESSAGE_BYTES) :]:
            context.cancel()

    def shed(self, is_urgent: bool) -> None:
        """Ends some of the calls that may be filling memory, the likeliest first."""
        streams = self._slow(self.streams)
        kinds: list[Victims] = [
            _began_before(time.monotonic() - _TRANSFER_SECONDS, self._large_replies),
            [s for s in list(self.streams) if s.is_waiting() and not s.failure],
            [s for s in streams if s.expected_bytes > SMALL_BYTES],
        ]
        if is_urgent:
            own_reads = _began_before(self._slow_before(), self._own_reads)
            singles = self._slow(self._single_reads)[::-1]
            kinds += [list(self._large_replies), own_reads, singles, streams]
        victims = next(filter(None, kinds), [])
        for victim in victims[: 1 + len(victims) // 4]:
            victim.cancel()

    def _wait_for_turn(self, reader: Reader) -> None:
        """Waits long only while large messages may really be arriving, or memory is tight."""
        asked_at = time.monotonic()
        with self._turns:
            while not reader.failure:
                now = time.monotonic()
                is_growing = now < self._grew_at + _SILENT_SECONDS
                patience = _LONGEST_WAIT_SECONDS if is_growing else _SILENT_SECONDS
                if self._room >= _AMPLE_BYTES and now > asked_at + patience:
                    break
                idle_before = now - (_TRANSFER_SECONDS if is_growing else _SILENT_SECONDS)
                expected = sum(
                    other.expected_bytes
                    for other in (reader, *self.streams - {reader})
                    if other is reader or other.holds_much or other.is_reading(idle_before)
                )
                if expected <= min(_EXPECTED_BYTES, self._room):
                    break
                time.sleep(0.005)
            reader.reading_since = time.monotonic()

    def _slow_before(self) -> float:
        """A read is surely of no small message once a later one has overtaken it."""
        now = time.monotonic()
        overtaken = max(self._small_began_at, now - _SILENT_SECONDS)
        has_small_traffic = now < self._small_began_at + 2 * _SILENT_SECONDS
        return min(now - _SLOW_SECONDS, self._looks[0], overtaken if has_small_traffic else now)

    def _slow(self, readers: set[Reader]) -> list[Reader]:
        """Those whose messages are large or late, the newest first."""
        before = self._slow_before()
        slow = [reader for reader in list(readers) if reader.is_reading(before=before)]
        return sorted(slow, key=lambda reader: -(reader.reading_since or 0))


def _began_before(moment: float, since: dict[grpc.ServicerContext, float]) -> Victims:
    return [context for context, began in list(since.items()) if began < moment]
