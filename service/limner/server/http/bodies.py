"""Reads a request's body, within the limit on its size, the memory budget and a time limit."""

import asyncio
import io
import time
import zlib

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from limner.errors import InvalidInputError
from limner.server.core.calls import Call
from limner.server.errors import CallerLeftError, ExpiredError
from limner.server.http.connections import SILENT_SECONDS

LEAST_BYTES_A_SECOND = 64 * 2**10  # of a body or a reply, after the first SILENT_SECONDS
_INFLATED_A_STEP = 4 * 2**20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


async def read_body(call: Call, request: web.BaseRequest) -> bytes:
    content = request.content
    try:
        if content.is_eof():
            call.hold(len(body := content.read_nowait()))
            return body
        call.hold(request.content_length or 0)  # so a refusal comes before the body is sent
        call.hold(0)  # but a slow client holds only what it has sent
        expects = request.headers.get("Expect", "").lower() == "100-continue"
        if expects and request.version >= HttpVersion11:
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        return await _read_as_it_comes(call, request)
    except TimeoutError:
        raise ExpiredError(
            f"the body came too slowly; send at least {LEAST_BYTES_A_SECOND // 2**10} KiB a "
            f"second, with no pause of {SILENT_SECONDS:.0f} seconds"
        ) from None
    except OSError:
        raise CallerLeftError from None
    except (HttpProcessingError, web.RequestPayloadError):
        raise InvalidInputError("the body does not match its length or its chunks") from None


async def _read_as_it_comes(call: Call, request: web.BaseRequest) -> bytes:
    body, started = io.BytesIO(), time.monotonic()
    while not request.content.at_eof():
        ahead = body.tell() / LEAST_BYTES_A_SECOND - (time.monotonic() - started)
        async with asyncio.timeout(SILENT_SECONDS + min(0, ahead)):
            chunk = await request.content.readany()
        call.hold(body.tell() + len(chunk))
        body.write(chunk)
    return body.getvalue()


def inflate(call: Call, encoding: str, body: bytes) -> bytes:
    if encoding.lower() not in ("gzip", "deflate"):
        raise InvalidInputError(f"Content-Encoding is {encoding[:20]}; use gzip, deflate or none")
    inflater, whole = zlib.decompressobj(_GZIP_OR_ZLIB), io.BytesIO()
    try:
        while part := inflater.decompress(body, _INFLATED_A_STEP):
            call.hold(max(call.held, whole.tell() + len(part)))
            whole.write(part)
            body = inflater.unconsumed_tail
    except zlib.error as error:
        raise InvalidInputError(f"the body is not {encoding}: {error}") from None
    if not inflater.eof or inflater.unused_data:
        raise InvalidInputError(f"the body is not one whole {encoding} stream")
    return whole.getvalue()
