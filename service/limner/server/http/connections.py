"""A worker's HTTP connections. Each has a deadline, so that no silent client keeps one."""

import asyncio
import logging
import math
import socket
import ssl
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from aiohttp import web

from limner.server.errors import BadRequestError
from limner.server.http.exchange import refusal_response

SILENT_SECONDS = 10.0  # for a handshake, for a request's head, and between parts of a body
IDLE_SECONDS = 75.0  # between requests; balancers usually give up first, at 60
MAX_CONNECTIONS = 2048
_MAX_HEADERS = 64
_SETTLING_SECONDS = 0.25  # on stopping: a request that is on its way gets a 503, and not a reset

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

# aiohttp's messages quote the bytes that it could not parse, which may be a picture's.
_unheard = logging.Logger("aiohttp", logging.CRITICAL + 1)


class Connection(web.RequestHandler):
    def __init__(self, server: web.Server) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            logger=_unheard,
            access_log=None,  # type: ignore[arg-type]
            max_headers=_MAX_HEADERS,
            lingering_time=SILENT_SECONDS,
            read_bufsize=2**16,
            auto_decompress=False,  # it would inflate on the loop, and outside the memory budget
        )
        self.opened_at = time.monotonic()
        self.deadline = self.opened_at + SILENT_SECONDS  # infinite while a request is answered
        self._is_idle = False
        self._wire: asyncio.Transport | None = None  # aiohttp forgets its own on closing

    def connection_made(self, transport: Any) -> None:
        self._wire = transport
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if self._is_idle and data:
            self._is_idle, self.deadline = False, time.monotonic() + SILENT_SECONDS
        super().data_received(data)

    def begin_request(self) -> None:
        self._is_idle, self.deadline = False, math.inf

    def end_request(self) -> None:
        self._is_idle, self.deadline = True, time.monotonic() + IDLE_SECONDS

    def is_open(self) -> bool:
        return self.transport is not None

    def unsent_bytes(self) -> int:
        return self._wire.get_write_buffer_size() if self._wire else 0

    def abort(self) -> None:
        """Closes without waiting for the client to take what is still to be sent."""
        if self._wire:
            self._wire.abort()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        cause = (message or "").partition("\n")[0].partition(":")[0]
        response = refusal_response(BadRequestError(f"not an HTTP/1.1 request: {cause}"))
        response.force_close()
        return response


class Connections:
    def __init__(self, handler: Handler, tls: Callable[[], ssl.SSLContext | None]) -> None:
        self._server, self._tls = web.Server(handler), tls
        self._opening: set[asyncio.Task[None]] = set()

    async def accept(self, listener: socket.socket) -> None:
        """Until cancelled, and then closes the listener."""
        listener.setblocking(False)
        try:
            while True:
                try:
                    self._adopt((await asyncio.get_running_loop().sock_accept(listener))[0])
                except ConnectionError:
                    pass
                except OSError:  # out of file descriptors
                    self._make_room()
                    await asyncio.sleep(0.01)
        finally:
            with listener, suppress(OSError):
                while True:  # closing would reset those that the kernel has already let in
                    self._adopt(listener.accept()[0])

    async def enforce_deadlines(self) -> None:
        """Until cancelled. One sweep a second costs less than a timer for each request."""
        while True:
            await asyncio.sleep(1)
            now = time.monotonic()
            for connection in self._all():
                if connection.deadline < now:
                    connection.abort()

    async def close(self, grace_seconds: float) -> None:
        """Lets the requests that are under way finish, and their replies leave."""
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                if self._all() or self._opening:
                    await asyncio.sleep(_SETTLING_SECONDS)
                while connections := self._all():
                    for connection in connections:
                        if connection.deadline < math.inf:
                            connection.force_close()
                    await asyncio.sleep(0.02)
        for connection in self._all():
            connection.abort()

    def _adopt(self, accepted: socket.socket) -> None:
        if len(self._all()) + len(self._opening) >= MAX_CONNECTIONS:
            self._make_room()
        task = asyncio.create_task(self._open(accepted))
        self._opening.add(task)
        task.add_done_callback(self._opening.discard)

    async def _open(self, accepted: socket.socket) -> None:
        tls = self._tls()
        with suppress(OSError):  # a failed handshake
            await asyncio.get_running_loop().connect_accepted_socket(
                partial(Connection, self._server),
                accepted,
                ssl=tls,
                ssl_handshake_timeout=SILENT_SECONDS if tls else None,
            )

    def _all(self) -> list[Connection]:
        return self._server.connections  # type: ignore[return-value]

    def _make_room(self) -> None:
        """A new connection takes the place of the waiting one that is nearest its deadline."""
        waiting = [connection for connection in self._all() if connection.deadline < math.inf]
        if waiting:
            min(waiting, key=lambda connection: connection.deadline).abort()
        elif self._opening:
            next(iter(self._opening)).cancel()
