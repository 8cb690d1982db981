"""Why a call, or the server's start, was refused."""

from http import HTTPStatus

from google.protobuf.message import DecodeError

from limner.errors import InvalidInputError, LimnerError
from limner.server.logs import log


class StartError(LimnerError):
    """The server cannot start as configured."""


class RefusalError(LimnerError):
    """A call ends with this message, and the status that its transport has for it."""

    code: str  # gRPC's name for it, which the metrics use for every transport
    http_status: int


class BadRequestError(RefusalError):
    code, http_status = "INVALID_ARGUMENT", HTTPStatus.BAD_REQUEST


class UnknownModelError(RefusalError):
    code, http_status = "NOT_FOUND", HTTPStatus.NOT_FOUND


class TooLargeError(RefusalError):
    code, http_status = "RESOURCE_EXHAUSTED", HTTPStatus.REQUEST_ENTITY_TOO_LARGE


class OverloadedError(RefusalError):
    code, http_status = "RESOURCE_EXHAUSTED", HTTPStatus.TOO_MANY_REQUESTS


class UnavailableError(RefusalError):
    code, http_status = "UNAVAILABLE", HTTPStatus.SERVICE_UNAVAILABLE


class DrainingError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("the server is shutting down; retry on another")


class CallerLeftError(RefusalError):
    """The call was cancelled, so its work was dropped."""

    code, http_status = "CANCELLED", 499  # as proxies log it; nobody is there to read it


class ExpiredError(CallerLeftError):
    code, http_status = "DEADLINE_EXCEEDED", HTTPStatus.REQUEST_TIMEOUT


class InternalError(RefusalError):
    code, http_status = "INTERNAL", HTTPStatus.INTERNAL_SERVER_ERROR


def as_refusal(error: BaseException) -> RefusalError:
    """What a caller is told of an error. A fault of the server's is logged, and not told."""
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, InvalidInputError):
        return BadRequestError(str(error))
    if isinstance(error, DecodeError):
        return BadRequestError("the request is not a valid message of this method")
    if not isinstance(error, Exception):  # a cancelled task
        return CallerLeftError()
    log.error("A call failed", exc_info=error)
    return InternalError("the server failed; its log has the cause")
