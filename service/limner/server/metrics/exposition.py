"""The metrics port: /metrics, /livez and /readyz."""

import contextlib
import itertools
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from prometheus_client import CollectorRegistry
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from limner.server.metrics.definitions import METRICS, Definition, Series


def serve_metrics(
    listener: socket.socket, totals: Callable[[], Series], is_ready: Callable[[], bool]
) -> None:
    """Answers on a bound socket, in the background, until the process ends."""
    registry = CollectorRegistry()
    registry.register(_TotalsCollector(totals))

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                self._reply(HTTPStatus.OK, encode(registry), content_type)
            elif path == "/livez" or (path == "/readyz" and is_ready()):
                self._reply(HTTPStatus.OK, b"ok\n")
            elif path == "/readyz":
                self._reply(HTTPStatus.SERVICE_UNAVAILABLE, b"not ready\n")
            else:
                self._reply(HTTPStatus.NOT_FOUND, b"try /metrics, /livez or /readyz\n")

        def _reply(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = socketserver.ThreadingTCPServer(
        listener.getsockname(), Handler, bind_and_activate=False
    )
    server.socket.close()
    server.socket, server.daemon_threads = listener, True
    listener.listen()
    threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()


class _TotalsCollector(Collector):
    def __init__(self, totals: Callable[[], Series]) -> None:
        self._totals = totals

    def collect(self) -> Iterator[Metric]:
        series = sorted(self._totals().items())
        for name, definition in METRICS.items():
            yield _family(
                f"limner_{name}", definition, [(k[1:], v) for k, v in series if k[0] == name]
            )


def _family(name: str, of: Definition, series: list[tuple[tuple[str, ...], list[float]]]) -> Metric:
    if of.kind == "histogram":
        histogram = HistogramMetricFamily(name, of.help, labels=of.labels)
        bounds = [*map(floatToGoString, of.bounds), "+Inf"]
        for labels, (*counts, total) in series:
            buckets = list(zip(bounds, itertools.accumulate(counts), strict=True))
            histogram.add_metric(labels, buckets, total)
        return histogram
    kind = CounterMetricFamily if of.kind == "counter" else GaugeMetricFamily
    family = kind(name, of.help, labels=of.labels)
    for labels, (value,) in series:
        family.add_metric(labels, value)
    return family
