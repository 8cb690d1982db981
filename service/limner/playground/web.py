"""The playground's web server, on loopback, for its own page only."""

import asyncio
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import grpc
from aiohttp import web
from aiohttp.typedefs import Handler

from limner.client import Client, ServiceError
from limner.errors import InvalidInputError, LimnerError
from limner.limits import MAX_MESSAGE_BYTES
from limner.model.card import Thresholds
from limner.playground.album import Album
from limner.playground.offer import Offer
from limner.playground.view import view

_PAGE = Path(__file__).with_name("page")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_OUTAGES = {
    grpc.StatusCode.UNAVAILABLE: "The model's server is not answering.",
    grpc.StatusCode.CANCELLED: "The model's server is stopping.",
    grpc.StatusCode.DEADLINE_EXCEEDED: "The model's server took too long.",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "The model's server has no room for this picture now.",
    grpc.StatusCode.NOT_FOUND: "The server no longer has this model.",
}


class Playground:
    def __init__(self, client: Client, model: str | None, album: Album, is_served: bool) -> None:
        """`is_served` says that the server is the user's, and not the playground's own."""
        self._client, self._model, self._album, self._is_served = client, model, album, is_served
        self._offers: dict[str, Offer] = {}
        self._refresh()  # fails now if there is no server
        if model and model not in self._offers:
            known = ", ".join(self._offers)
            raise InvalidInputError(f"the server has no model {model}; it has: {known}")

    def serve(self, port: int, announce: Callable[[str], None]) -> None:
        """Gives its address to `announce`, and runs until SIGINT or SIGTERM."""
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise LimnerError(
                f"cannot listen on port {port}: {error.strerror}; choose another --port"
            ) from None
        app = web.Application(middlewares=[_guard], client_max_size=MAX_MESSAGE_BYTES)
        app.router.add_get("/api/models", self._models)
        app.router.add_get(r"/api/samples/{number:\d}/{kind:file|thumbnail}", self._sample)
        app.router.add_post("/api/preview", self._preview)
        app.router.add_post("/api/explain", self._explain)
        app.router.add_get("/", _index)
        app.router.add_static("/", _PAGE)
        app.on_response_prepare.append(_add_headers)
        app.on_shutdown.append(self._end_calls)
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=1)

    def _refresh(self) -> dict[str, object]:
        offers = {}
        for info in self._client.list_models():
            known = self._offers.get(info.name)
            offers[info.name] = known if known and known.info == info else Offer(info, self._album)
        self._offers = offers
        default = next((name for name, offer in offers.items() if offer.info.is_default), None)
        return {
            "models": [offer.description for offer in offers.values()],
            "chosen": self._model or default,
        }

    def _offer(self, request: web.Request) -> Offer:
        """That of the model that the request names, or else of the default one."""
        name = request.query.get("model")
        for offer in self._offers.values():
            if offer.info.name == name if name else offer.info.is_default:
                return offer
        raise web.HTTPServiceUnavailable(text=_OUTAGES[grpc.StatusCode.NOT_FOUND])

    async def _models(self, _: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(self._refresh))

    async def _sample(self, request: web.Request) -> web.Response:
        samples, number = self._offer(request).samples, int(request.match_info["number"])
        if number >= len(samples):
            raise web.HTTPNotFound(text="there is no such sample")
        if request.match_info["kind"] == "file":
            return web.Response(body=samples[number].file)
        return web.Response(body=samples[number].thumbnail, content_type="image/png")

    async def _preview(self, request: web.Request) -> web.Response:
        preview = await asyncio.to_thread(self._offer(request).preview, await request.read())
        return web.Response(body=preview, content_type="image/png")

    async def _explain(self, request: web.Request) -> web.Response:
        info, file = self._offer(request).info, await request.read()
        explanation = await asyncio.to_thread(self._client.explain, file, model=info.name)
        if explanation.prediction.model_version == self._album.version:
            explanation = explanation.with_pictures(self._album.prototypes)
        thresholds = Thresholds(info.min_confidence, info.max_strangeness)
        return web.json_response(view(explanation, thresholds, self._is_served))

    async def _end_calls(self, _: web.Application) -> None:
        """Or Ctrl-C would wait for a server that hangs."""
        self._client.close()


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_PAGE / "index.html")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Admits only the playground's own page, and words each failure for it. 503 means try again."""
    # Host defeats DNS rebinding; Origin, which browsers put on each POST, other sites.
    host = request.headers.get("Host", "")
    is_local = host.partition(":")[0] in ("127.0.0.1", "localhost")
    if not is_local or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise web.HTTPForbidden(text="open the playground at the address that it printed")
    try:
        return await handler(request)
    except ServiceError as error:
        if outage := _OUTAGES.get(error.code()):
            raise web.HTTPServiceUnavailable(text=f"{outage} This page keeps trying.") from None
        print(f"limner: {error}", file=sys.stderr)
        raise web.HTTPBadGateway(
            text="The model's server failed on this picture. The playground's terminal says why."
        ) from None
    except LimnerError as error:
        raise web.HTTPUnprocessableEntity(text=str(error)) from None
