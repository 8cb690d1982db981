"""Why a call, or the server's start, was refused."""

from limner.errors import LimnerError


class StartError(LimnerError):
    """The server cannot start as configured."""


class RefusalError(LimnerError):
    """A call ends with the gRPC status named by `code`, and this message."""

    code: str


class UnknownModelError(RefusalError):
    code = "NOT_FOUND"


class OverloadedError(RefusalError):
    code = "RESOURCE_EXHAUSTED"


class DrainingError(RefusalError):
    code = "UNAVAILABLE"

    def __init__(self) -> None:
        super().__init__("the server is shutting down; retry on another")


class CallerLeftError(RefusalError):
    """The call was cancelled, or its deadline passed, so its work was dropped."""

    code = "CANCELLED"
