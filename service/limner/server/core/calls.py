"""One request on its way through a worker: what it holds, and how its end is recorded."""

import time
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Self

from limner.limits import MAX_MESSAGE_BYTES
from limner.server.core.admission import Admission, Claim
from limner.server.core.tracing import Tracer
from limner.server.errors import (
    CallerLeftError,
    DrainingError,
    ExpiredError,
    TooLargeError,
    as_refusal,
)
from limner.server.metrics.meter import Meter

# The caller's clock runs a little ahead of ours, so its deadline arrives as a cancellation.
_CLOCK_SLACK_SECONDS = 0.01
_NEGLIGIBLE_BYTES = 2**14  # beside what any open call takes


class Calls:
    """What a worker's calls have in common."""

    def __init__(self, admission: Admission, meter: Meter) -> None:
        self.admission, self.meter = admission, meter
        self.tracer: Tracer | None = None
        self.open: set[Call] = set()
        self.is_closed = False


class Call:
    """A context manager, which never blocks and belongs to no thread. It refuses once the server is
    closed, and turns any error into a RefusalError. At its end it is metered and traced, and lets
    go of what it holds."""

    # A transport may set these.
    is_patient: Callable[[], bool] | None = None  # waits for room while this holds; else refused
    seconds_left: Callable[[], float] | None = None
    is_retry = False  # it may have killed a worker, so no other gets a share of it
    pickup_seconds: float | None = None  # from reaching the worker to being read
    # The request path and the codecs set these.
    model = ""  # once it is known to be served, so never a caller's text
    messages = 1  # a stream's may be answered together
    held = 0
    _claim: Claim = ()

    def __init__(
        self,
        calls: Calls,
        method: str,
        is_wanted: Callable[[], bool],
        headers: Mapping[str, str] | None = None,
        route: str = "",
    ) -> None:
        """`method` names it in the metrics, and `route`, if given, in traces."""
        self._calls, self._method, self.is_wanted = calls, method, is_wanted
        self._span = calls.tracer and calls.tracer.start(route or method, headers or {})
        self.started = time.perf_counter()

    def __enter__(self) -> Self:
        self._calls.open.add(self)
        if self._calls.is_closed:
            self.__exit__(DrainingError, error := DrainingError(), None)
            raise error
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        calls = self._calls
        calls.open.discard(self)
        self.release()
        refusal = None if error is None else as_refusal(error)
        if isinstance(refusal, CallerLeftError) or not self.is_wanted():
            code = self._code_for_leaving(refusal)
        else:
            code = refusal.code if refusal else "OK"
        seconds = time.perf_counter() - self.started
        for _ in range(self.messages):
            calls.meter.call(self.model, self._method, code, seconds, self.pickup_seconds)
        if calls.tracer:
            calls.tracer.end(self._span, self.model, code)
        if refusal and refusal is not error and isinstance(error, Exception):
            raise refusal from None

    def hold(self, size: int) -> None:
        """Takes room for a request of `size` bytes, in place of any that the call has."""
        if size > MAX_MESSAGE_BYTES:
            raise TooLargeError(
                f"the request is larger than max ({MAX_MESSAGE_BYTES // 2**20} MiB); "
                "send fewer or smaller images at once"
            )
        if size > _NEGLIGIBLE_BYTES:
            self.hold_more(size - self.held)

    def hold_more(self, size: int) -> None:
        total = self.held + size
        self.release()  # or two calls could each wait for what the other holds
        self._claim, self.held = self._calls.admission.take_bytes(total, self.is_patient), total

    def release(self) -> None:
        if self._claim:
            self._calls.admission.release_bytes(self._claim)
            self._claim, self.held = (), 0

    def _code_for_leaving(self, refusal: object) -> str:
        """What the caller saw, whatever became of its work."""
        is_late = self.seconds_left and self.seconds_left() < _CLOCK_SLACK_SECONDS
        has_expired = is_late or isinstance(refusal, ExpiredError)
        return ExpiredError.code if has_expired else CallerLeftError.code
