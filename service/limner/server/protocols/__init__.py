"""Codecs between a protocol's messages and the request path. They know no transport."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from limner.server.core.calls import Call


class Method(NamedTuple):
    parse: Callable[[bytes], Any]
    answer: Callable[[Call, Any], bytes]  # from a request to its serialised reply
    has_images: bool = True  # the others are answered even when the queue is full


class StreamMethod(NamedTuple):
    parse: Callable[[bytes], Any]
    # From the requests that have arrived to the replies of the first one or more.
    answer: Callable[[Call, Sequence[Any]], list[bytes]]
    # From a request (None if it cannot be parsed) and why it failed to a reply. Without this, a
    # failure ends the stream.
    report: Callable[[Any, str], bytes] | None = None


class Codec(Protocol):
    name: str  # of the gRPC service
    methods: dict[str, Method]
    streams: dict[str, StreamMethod]
