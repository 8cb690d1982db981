"""Puts a worker's codecs on the HTTP port, with one event loop on a thread of its own."""

import asyncio
import math
import ssl
import sys
import threading
import time
from concurrent.futures import Future
from typing import cast

from aiohttp import web

from limner.server.core.calls import Call
from limner.server.core.service import Service
from limner.server.errors import CallerLeftError, ExpiredError, RefusalError, StartError
from limner.server.http.bodies import LEAST_BYTES_A_SECOND, read_body
from limner.server.http.connections import SILENT_SECONDS, Connection, Connections
from limner.server.http.dispatching import Dispatcher
from limner.server.http.exchange import Request, refusal_response
from limner.server.http.routing import Router, WrongVerbError
from limner.server.http.v1 import V1
from limner.server.http.v2 import V2
from limner.server.logs import log
from limner.server.ports import listening_socket
from limner.server.settings import Settings
from limner.server.tls import server_context

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

_BUFFERED_BYTES = 2**16  # a longer reply waits for its client, and so stays within its call


class HttpListener:
    def __init__(self, service: Service, settings: Settings) -> None:
        assert settings.http_port is not None
        self._service, self._settings = service, settings
        self._max_age = settings.max_connection_age or math.inf
        self._router = Router([*V1(service, settings).routes, *V2(service, settings).routes])
        self._tls = server_context(settings)
        self._socket = listening_socket(settings, settings.http_port)
        self._grace_seconds: Future[float] = Future()
        self._has_stopped = threading.Event()
        threading.Thread(target=run, args=(self._serve(),), name="http", daemon=True).start()

    def stop(self, grace_seconds: float) -> threading.Event:
        """Once the service is closed. The event is set when the last call has ended."""
        self._grace_seconds.set_result(grace_seconds)
        return self._has_stopped

    async def _serve(self) -> None:
        self._dispatcher = Dispatcher(self._service)
        connections = Connections(self._handle, self._current_tls)
        enforcing = asyncio.create_task(connections.enforce_deadlines())
        accepting = asyncio.create_task(connections.accept(self._socket))
        try:
            grace_seconds = await asyncio.wrap_future(self._grace_seconds)
            accepting.cancel()
            await asyncio.wait([accepting])
            await connections.close(grace_seconds)
            enforcing.cancel()
        finally:
            self._has_stopped.set()

    def _current_tls(self) -> ssl.SSLContext | None:
        try:
            self._tls = self._tls and server_context(self._settings)
        except StartError as error:
            log.warning("Keeping the previous certificate", extra={"cause": str(error)})
        return self._tls

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        connection = cast(Connection, request.protocol)
        route, name, names, query = self._router.match(request.method, request.raw_path)
        connection.begin_request()
        try:
            with self._service.call(name, connection.is_open, request.headers) as call:
                parts = Request(request.headers, names, query, await read_body(call, request))
                call.started = time.perf_counter()
                response = await self._dispatcher.answer(call, route, parts)
                self._close_if_due(connection, response)
                if len(cast(bytes, response.body)) > _BUFFERED_BYTES:
                    await _send(call, request, response)
        except RefusalError as refusal:
            response = refusal_response(refusal)
            if isinstance(refusal, WrongVerbError):
                response.headers["Allow"] = refusal.allowed
            if not request.content.is_eof():
                response.force_close()
            self._close_if_due(connection, response)
        finally:
            connection.end_request()
        return response

    def _close_if_due(self, connection: Connection, response: web.Response) -> None:
        """The client then reconnects, and so finds the replicas that are ready now."""
        if not self._service.is_ready or time.monotonic() - connection.opened_at > self._max_age:
            response.force_close()


async def _send(call: Call, request: web.BaseRequest, response: web.Response) -> None:
    """Cuts off a client that reads too slowly."""
    connection, unsent = cast(Connection, request.protocol), len(cast(bytes, response.body))
    try:
        await response.prepare(request)
        writing = asyncio.create_task(response.write_eof())
        while not (await asyncio.wait([writing], timeout=SILENT_SECONDS))[0]:
            before, unsent = unsent, connection.unsent_bytes()
            if before - unsent < SILENT_SECONDS * LEAST_BYTES_A_SECOND:
                writing.cancel()
                connection.abort()
                raise ExpiredError
        writing.result()
    except ConnectionError:
        raise CallerLeftError from None
    finally:
        response.body = None  # aiohttp keeps a connection's last response
    call.is_wanted = lambda: True  # the client may have read it all, and left, by now
