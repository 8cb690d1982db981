"""What passes between the HTTP transport and its codecs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from limner.results.table import Results
from limner.server.core.calls import Call
from limner.server.core.served import Images, Served
from limner.server.errors import RefusalError

JSON = "application/json"

Pairs = tuple[tuple[str, str], ...]


@dataclass(slots=True)
class Request:
    headers: Mapping[str, str]
    names: tuple[str, ...]  # the parts of the path that vary
    query: Pairs
    body: bytes

    def take_body(self) -> bytes:
        """Once, so that it is freed as soon as it has been parsed."""
        body, self.body = self.body, b""
        return body


class Job(NamedTuple):
    """Images to classify, and how to make a response of their results."""

    served: Served
    images: Images
    encode: Callable[[Results], Any]  # each slice
    respond: Callable[[list[Any]], web.Response]  # with what `encode` made
    reply_bytes: int  # roughly


class Route(NamedTuple):
    verb: str
    path: str  # as the metrics and traces name it
    answer: Callable[[Call, Request], Job | web.Response]
    pattern: str = ""  # of the path, if that varies
    is_slow: bool = False  # `answer` itself takes a thread


def json_response(content: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), status=status, content_type=JSON)


def refusal_response(refusal: RefusalError) -> web.Response:
    response = json_response({"error": str(refusal), "code": refusal.code}, refusal.http_status)
    if refusal.http_status in (429, 503):
        response.headers["Retry-After"] = "1"
    return response


def items(values: list[Any]) -> bytes:
    """A list as JSON, without its brackets, so that `joined` can put several together."""
    return msgspec.json.encode(values)[1:-1]


def joined(parts: Iterable[bytes]) -> msgspec.Raw:
    return msgspec.Raw(b"[%b]" % b",".join(parts))
