"""The playground's web server, on loopback, for its own page only."""

import contextlib
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from limner.client import Client
from limner.errors import InvalidInputError, LimnerError, UnreadableImageError
from limner.limits import MAX_MESSAGE_BYTES
from limner.playground.view import view

_PAGE = Path(__file__).with_name("page")
_SAMPLES = {
    f"/samples/{path.name}": path for path in sorted(_PAGE.parents[1].glob("samples/*.png"))
}
_FILES = {
    "/": _PAGE / "index.html",
    **{f"/{path.name}": path for path in _PAGE.iterdir()},
    **_SAMPLES,
}
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Playground(ThreadingHTTPServer):
    def __init__(self, port: int, client: Client, model: str | None) -> None:
        names = [info.name for info in client.list_models()]  # fails now if there is no server
        if model and model not in names:
            raise InvalidInputError(f"the server has no model {model}; it has: {', '.join(names)}")
        self.client, self.model = client, model
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise LimnerError(
                f"cannot listen on port {port}: {error.strerror}; choose another --port"
            ) from None


class _Handler(BaseHTTPRequestHandler):
    server: Playground
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or each reply would wait 40 ms behind its headers

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if not self._is_own_page():
            self._fail(HTTPStatus.FORBIDDEN, "open the playground at the address that it printed")
        elif path == "/api/models":
            self._models()
        elif file := _FILES.get(path):
            self._send(HTTPStatus.OK, file.read_bytes(), _TYPES[file.suffix])
        else:
            self._fail(HTTPStatus.NOT_FOUND, "there is no such page")

    def do_POST(self) -> None:
        url, length = urlsplit(self.path), self.headers.get("Content-Length", "")
        if not self._is_own_page() or url.path != "/api/explain":
            self._fail(HTTPStatus.FORBIDDEN, "only the playground's own page may call this")
        elif not length.isdecimal() or int(length) > MAX_MESSAGE_BYTES:
            self._fail(
                HTTPStatus.BAD_REQUEST, f"send a file of at most {MAX_MESSAGE_BYTES // 2**20} MiB"
            )
        else:
            self._explain(self.rfile.read(int(length)), parse_qs(url.query).get("model", [""])[0])

    def _is_own_page(self) -> bool:
        """Host defeats DNS rebinding; Origin, which browsers put on each POST, other sites."""
        host = self.headers.get("Host", "")
        is_local = host.partition(":")[0] in ("127.0.0.1", "localhost")
        return is_local and self.headers.get("Origin", f"http://{host}") == f"http://{host}"

    def _models(self) -> None:
        try:
            models = self.server.client.list_models()
        except LimnerError as error:
            return self._fail(HTTPStatus.BAD_GATEWAY, str(error))
        chosen = self.server.model or next((info.name for info in models if info.is_default), None)
        return self._json(
            {"models": [info.name for info in models], "chosen": chosen, "samples": list(_SAMPLES)}
        )

    def _explain(self, file: bytes, model: str) -> None:
        try:
            self._json(view(self.server.client.explain(file, model=model)))
        except UnreadableImageError as error:
            self._fail(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except LimnerError as error:
            self._fail(HTTPStatus.BAD_GATEWAY, str(error))

    def _fail(self, status: HTTPStatus, message: str) -> None:
        self.close_connection = True  # the request's body may be unread
        self._json({"error": message}, status)

    def _json(self, value: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(status, json.dumps(value).encode(), "application/json")

    def _send(self, status: HTTPStatus, body: bytes, content_type: str) -> None:
        self.send_response(status)
        headers = {"Content-Type": content_type, "Content-Length": str(len(body)), **_HEADERS}
        for name, value in (
            headers | {"Connection": "close" if self.close_connection else "keep-alive"}
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass
