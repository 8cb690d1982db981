"""Makes gRPC handlers of plain functions: parsing, statuses, metrics, streams and draining."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from limner.errors import InvalidInputError
from limner.server.errors import CallerLeftError, DrainingError, OverloadedError, RefusalError
from limner.server.logs import log
from limner.server.meter import Meter
from limner.server.service import Call

MAX_STREAMS = 256
_SETTLING_SECONDS = 0.05

Method = Callable[[Call, bytes], bytes]  # from a serialised request to a serialised reply
Handler = Any  # grpc.RpcMethodHandler


class Calls:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.is_ready = True
        self._is_closed = False
        self._has_stopped = threading.Event()
        self._streams: set[queue.SimpleQueue[bytes | None]] = set()  # each open stream's inbox

    def drain(self) -> None:
        """Reports not ready, and goes on serving while balancers take note."""
        self.is_ready = False

    @contextmanager
    def closing(self) -> Iterator[None]:
        """Stop gRPC within this block. New calls are refused, and each stream ends once it has
        answered what it has read.

        As it stops, gRPC cancels calls that no handler has picked up, and few clients retry
        CANCELLED. So refusals are held until the block ends: callers then wait in handlers.
        """
        self._is_closed = True
        for inbox in list(self._streams):
            inbox.put(None)
        time.sleep(_SETTLING_SECONDS)
        try:
            yield
        finally:
            self._has_stopped.set()

    def unary(self, name: str, method: Method) -> Handler:
        def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
            return self._answer(name, self._refuse if self._is_closed else method, request, context)

        return grpc.unary_unary_rpc_method_handler(handle)

    def stream(self, name: str, method: Method) -> Handler:
        def patient(call: Call, request: bytes) -> bytes:
            """A full queue slows a stream down, where it would refuse a single call."""
            while call.is_wanted():
                with suppress(OverloadedError):
                    return method(call, request)
                time.sleep(0.02)
            raise CallerLeftError

        def handle(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            for request in self._until_closed(requests, context):
                yield self._answer(name, patient, request, context)

        return grpc.stream_stream_rpc_method_handler(handle)

    def _until_closed(
        self, requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        """Reads on a second thread, as closing cannot interrupt a read. It reads one message
        ahead at most, so HTTP/2's flow control holds back a sender that is too fast."""
        if len(self._streams) >= MAX_STREAMS:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"{MAX_STREAMS} streams are open")
        inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        go_on: queue.SimpleQueue[bool] = queue.SimpleQueue()
        was_read_whole = threading.Event()

        def read() -> None:
            with suppress(grpc.RpcError):
                while go_on.get():
                    if (request := next(requests, None)) is None:
                        was_read_whole.set()
                        break
                    inbox.put(request)
            inbox.put(None)

        self._streams.add(inbox)
        try:
            go_on.put(not self._is_closed)
            threading.Thread(target=read, daemon=True).start()
            while (request := inbox.get()) is not None:
                go_on.put(True)
                yield request
        finally:
            go_on.put(False)
            self._streams.discard(inbox)
        if self._is_closed and not was_read_whole.is_set():
            context.abort(grpc.StatusCode.UNAVAILABLE, str(DrainingError()))

    def _refuse(self, call: Call, request: bytes) -> bytes:
        self._has_stopped.wait()
        raise DrainingError

    def _answer(
        self, name: str, method: Method, request: bytes, context: grpc.ServicerContext
    ) -> bytes:
        started, call, code = time.perf_counter(), Call(len(request), context.is_active), "OK"
        try:
            return method(call, request)
        except Exception as error:
            code, details = _status(error, context)
        finally:
            self._meter.call(call.model, name, code, time.perf_counter() - started)
        return context.abort(grpc.StatusCode[code], details)


def _status(error: Exception, context: grpc.ServicerContext) -> tuple[str, str]:
    # The caller's clock runs a little ahead of ours, so its deadline arrives as a cancellation.
    if isinstance(error, CallerLeftError) and context.time_remaining() < 0.01:
        return "DEADLINE_EXCEEDED", ""
    if isinstance(error, RefusalError):
        return error.code, str(error)
    if isinstance(error, InvalidInputError):
        return "INVALID_ARGUMENT", str(error)
    if isinstance(error, DecodeError):
        return "INVALID_ARGUMENT", "the request is not a valid message of this method"
    log.error("A call failed", exc_info=error)
    return "INTERNAL", "the server failed; its log has the cause"
