"""Makes gRPC handlers of a codec's methods."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError

from limner.server.core.calls import Call
from limner.server.core.service import Service
from limner.server.errors import (
    DrainingError,
    OverloadedError,
    RefusalError,
)
from limner.server.grpc.reader import Reader
from limner.server.grpc.receiving import Intake
from limner.server.grpc.threads import Doorway, HandlerThreads
from limner.server.protocols import Codec, Method, StreamMethod

MAX_STREAMS = 256
_SETTLING_SECONDS = 0.05
_FLUSH_SECONDS = 0.005
_PROMPT_BYTES = 2**16  # a larger message's delay is mostly its transfer

Handler = Any  # grpc.RpcMethodHandler


class Handlers:
    def __init__(self, service: Service, threads: HandlerThreads) -> None:
        self._service, self._threads = service, threads
        self.intake = Intake(threads)
        self._doorway = Doorway(threads, service.calls.admission)
        self._has_stopped = threading.Event()

    def of(self, codec: Codec) -> dict[str, Handler]:
        return {
            **{name: self._unary(codec, name, each) for name, each in codec.methods.items()},
            **{name: self._stream(codec, name, each) for name, each in codec.streams.items()},
        }

    @contextmanager
    def closing(self) -> Iterator[None]:
        """Stop gRPC within this block, once the service is closed. Each stream ends.

        As it stops, gRPC cancels calls that no handler has picked up, and few clients retry
        CANCELLED. So refusals are held until the block ends: callers then wait in handlers.
        """
        for reader in list(self.intake.streams):
            reader.end(DrainingError())
        time.sleep(_SETTLING_SECONDS)
        try:
            yield
        finally:
            self._has_stopped.set()

    def _unary(self, codec: Codec, name: str, method: Method) -> Handler:
        route, admission = f"/{codec.name}/{name}", self._service.calls.admission

        def handle(requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
            try:
                with self._call(name, route, context) as call:
                    if self._doorway.must_refuse:
                        raise admission.refusal()
                    data = self.intake.receive(requests, context)
                    call.started = time.perf_counter()
                    if len(data) <= _PROMPT_BYTES:
                        call.pickup_seconds = call.started - self._threads.submitted_at()
                    call.hold(len(data))
                    if call.is_retry:
                        _forbid_retries(context)
                    request = method.parse(data)
                    del data
                    return method.answer(call, request)
            except RefusalError as refusal:
                code, details = refusal.code, str(refusal)
            return self._abort(context, code, details)

        if method.has_images:  # as gRPC's own health service chooses its threads
            handle.experimental_thread_pool = self._doorway  # type: ignore[attr-defined]
        # On the wire, one message is a stream of one. This way the handler says when it is read.
        return grpc.stream_unary_rpc_method_handler(handle)

    def _stream(self, codec: Codec, name: str, method: StreamMethod) -> Handler:
        route = f"/{codec.name}/{name}"

        def handle(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            try:
                yield from self._replies(name, route, method, requests, context)
                return
            except RefusalError as refusal:
                code, details = refusal.code, str(refusal)
            self._abort(context, code, details)

        return grpc.stream_stream_rpc_method_handler(handle)

    def _replies(
        self,
        name: str,
        route: str,
        method: StreamMethod,
        requests: Iterator[bytes],
        context: grpc.ServicerContext,
    ) -> Iterator[bytes]:
        def refuse(refusal: RefusalError) -> NoReturn:
            with self._call(name, route, context):
                raise refusal

        if self._service.calls.is_closed or len(self.intake.streams) >= MAX_STREAMS:
            refuse(OverloadedError(f"{MAX_STREAMS} streams are open"))
        if _is_retry(dict(context.invocation_metadata())):
            _forbid_retries(context)
        reader = self.intake.open_stream(requests)
        try:
            while True:
                try:
                    backlog = _Backlog(method, reader)
                except RefusalError as refusal:
                    refuse(refusal)
                if not backlog:
                    return
                while backlog:
                    call = self._call(name, route, context)
                    yield from self.intake.send(backlog.answer_some(call), context)
        finally:
            self.intake.close_stream(reader)

    def _call(self, name: str, route: str, context: grpc.ServicerContext) -> Call:
        headers: dict[str, Any] = dict(context.invocation_metadata())
        call = self._service.call(name, context.is_active, headers, route)
        call.seconds_left, call.is_retry = context.time_remaining, _is_retry(headers)
        return call

    def _abort(self, context: grpc.ServicerContext, code: str, details: str) -> NoReturn:
        """Outside the `except` block: gRPC's exception would keep ours, and with it the message."""
        if self._service.calls.is_closed and not self._doorway.must_refuse:
            self._has_stopped.wait()
        context.abort(grpc.StatusCode[code], details)


class _Backlog:
    """The messages of a stream that have arrived. Each is parsed once, when there is room."""

    def __init__(self, method: StreamMethod, reader: Reader) -> None:
        self._method, self._reader = method, reader
        self._unparsed = deque(reader.take())
        self._sizes = list(map(len, self._unparsed))
        self._requests: list[Any] = []

    def __bool__(self) -> bool:
        return bool(self._sizes)

    def answer_some(self, call: Call) -> list[bytes]:
        """A full queue slows a stream down, where it would refuse a single call."""
        call.is_patient = lambda: self._reader.may_wait() and call.is_wanted()
        try:
            with call:
                call.hold(self._sizes[0])
                self._parse()
                replies = self._method.answer(call, self._requests)
        except RefusalError as refusal:
            if not self._method.report or self._reader.failure or not call.is_wanted():
                raise
            if not self._requests:
                self._unparsed.popleft()
            replies = [self._method.report(next(iter(self._requests), None), str(refusal))]
        self._reader.note_answered(len(replies), sum(self._sizes[: len(replies)]))
        del self._requests[: len(replies)], self._sizes[: len(replies)]
        return replies

    def _parse(self) -> None:
        """The first, and the small ones after it, up to any that will fail in its own turn."""
        if not self._requests:
            self._parse_one()
        with suppress(DecodeError):
            while self._unparsed and len(self._unparsed[0]) <= _PROMPT_BYTES:
                self._parse_one()

    def _parse_one(self) -> None:
        self._requests.append(self._method.parse(self._unparsed[0]))
        self._unparsed.popleft()


def _is_retry(headers: dict[str, Any]) -> bool:
    return "grpc-previous-rpc-attempts" in headers


def _forbid_retries(context: grpc.ServicerContext) -> None:
    """A call's first attempt may have killed a worker. gRPC retries no call that has had headers,
    so if it kills this one too, it goes no further."""
    with suppress(grpc.RpcError):
        context.send_initial_metadata(())
    time.sleep(_FLUSH_SECONDS)
