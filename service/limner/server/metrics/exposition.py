"""The metrics port: /metrics, /livez and /readyz."""

import itertools
import socket
from collections.abc import Awaitable, Callable, Iterator
from http import HTTPStatus

from aiohttp import web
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


async def serve_metrics(
    bound: socket.socket, totals: Callable[[], Awaitable[Series]], is_ready: Callable[[], bool]
) -> None:
    """Answers on a bound socket, in the background, until the loop ends."""

    async def answer(request: web.BaseRequest) -> web.Response:
        if request.path == "/metrics":
            encode, content_type = choose_encoder(request.headers.get("Accept", ""))
            body = encode(_Totals(await totals()))
            return web.Response(body=body, headers={"Content-Type": content_type})
        if request.path == "/livez" or (request.path == "/readyz" and is_ready()):
            return web.Response(text="ok\n")
        if request.path == "/readyz":
            return web.Response(text="not ready\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        return web.Response(text="try /metrics, /livez or /readyz\n", status=HTTPStatus.NOT_FOUND)

    runner = web.ServerRunner(web.Server(answer, access_log=None, keepalive_timeout=75))
    await runner.setup()
    await web.SockSite(runner, bound).start()


class _Totals(Collector):
    def __init__(self, totals: Series) -> None:
        self._series = sorted(totals.items())

    def collect(self) -> Iterator[Metric]:
        for name, definition in METRICS.items():
            own = [(key[1:], values) for key, values in self._series if key[0] == name]
            yield _family(f"limner_{name}", definition, own)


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
