"""Which failed calls are sent again, and when."""

import random
import time

import grpc
from grpc import StatusCode

from limner.client.balancing import Balancer, Link
from limner.errors import LimnerError

_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.5
_PATIENCE_SECONDS = 10  # enough for a server to restart
_FIRST_PATIENCE_SECONDS = 3  # a target that has never answered is more likely wrong

# In an UNAVAILABLE's details, each shows that no worker started on the request. The first is a
# draining server's, and the rest are gRPC's own.
_NOT_STARTED = (
    "shutting down",
    "connections to all backends failing",
    "failed to connect to all addresses",
    "errors resolving",
    "DNS resolution failed",
    "empty address list",
)


class ServiceError(LimnerError, grpc.RpcError):
    """A call failed."""

    def __init__(self, target: str, code: StatusCode, details: str) -> None:
        super().__init__(target, code, details)
        self._target, self._code, self._details = target, code, details

    def __str__(self) -> str:
        if self._code != StatusCode.UNAVAILABLE:
            return f"{self._code.name}: {self._details}"
        if _may_have_started(self._code, self._details):
            return (
                f"the call to {self._target} was cut off ({self._details}); "
                "see the server's log, as the request itself may have stopped a worker"
            )
        return (
            f"no server answers at {self._target} ({self._details}); "
            "start `limner serve`, or check the target and the TLS settings"
        )

    def code(self) -> StatusCode:
        return self._code

    def details(self) -> str:
        return self._details


def _may_have_started(code: StatusCode, details: str) -> bool:
    return code == StatusCode.UNAVAILABLE and not any(words in details for words in _NOT_STARTED)


# A stopping grpcio server cancels the calls that it has not started on.
UNREACHED = frozenset({StatusCode.UNAVAILABLE, StatusCode.CANCELLED})
# A message that is sent beside others of its batch may have been crowded out by them.
UNREACHED_OR_REFUSED = UNREACHED | {StatusCode.RESOURCE_EXHAUSTED}
Codes = frozenset[StatusCode]


class Retries:
    """One message's attempts, each a `with` block that is given a link. A block that fails raises
    ServiceError, or ends quietly to be tried again after `pause` seconds.

    If the message may have reached a worker that then died, it is sent only once more: it may be
    what killed the worker.
    """

    pause = 0.0
    _backoff = _FIRST_PAUSE_SECONDS
    _give_up_at: float | None = None
    _was_cut_off = False

    def __init__(self, balancer: Balancer, timeout: float, codes: Codes) -> None:
        self._balancer, self._codes = balancer, codes
        self.deadline = time.monotonic() + timeout

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def __enter__(self) -> Link:
        self._link = self._balancer.take()
        return self._link

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        self._balancer.give_back(self._link)
        if isinstance(error, grpc.RpcError):
            self.pause = self._pause_after(error)
            return True
        self._balancer.has_answered |= error is None
        return False

    def _pause_after(self, error: grpc.RpcError) -> float:
        balancer, code, details = self._balancer, error.code(), error.details() or ""
        now, is_cut_off = time.monotonic(), _may_have_started(code, details)
        if code in UNREACHED:
            balancer.avoid(self._link)
        if self._give_up_at is None:
            patience = _PATIENCE_SECONDS if balancer.has_answered else _FIRST_PATIENCE_SECONDS
            self._give_up_at = now + patience
        pause = self._backoff * random.uniform(0.8, 1.2)
        is_hopeless = balancer.is_closed or (is_cut_off and self._was_cut_off)
        is_too_late = now > self._give_up_at or now + 2 * pause > self.deadline
        if code not in self._codes or is_hopeless or is_too_late:
            raise ServiceError(balancer.name, code, details) from None
        self._was_cut_off |= is_cut_off
        self._backoff = min(2 * self._backoff, _LONGEST_PAUSE_SECONDS)
        return pause
