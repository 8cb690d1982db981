"""Standard gRPC health. Unlike the stock servicer's, a Watch ends when the server drains."""

import threading
import time
from collections.abc import Iterator

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from limner.server.calls import Calls, Handler

NAME = "grpc.health.v1.Health"
MAX_WATCHES = 128


def health_handlers(calls: Calls, services: list[str]) -> dict[str, Handler]:
    watches = threading.Semaphore(MAX_WATCHES)

    def status(service: str) -> HealthCheckResponse:
        known = "SERVING" if calls.is_ready else "NOT_SERVING"
        return HealthCheckResponse(
            status=known if service in ("", *services) else "SERVICE_UNKNOWN"
        )

    def check(request: HealthCheckRequest, context: grpc.ServicerContext) -> HealthCheckResponse:
        if (reply := status(request.service)).status == HealthCheckResponse.SERVICE_UNKNOWN:
            context.abort(grpc.StatusCode.NOT_FOUND, f"the services are: {', '.join(services)}")
        return reply

    def watch(
        request: HealthCheckRequest, context: grpc.ServicerContext
    ) -> Iterator[HealthCheckResponse]:
        if not watches.acquire(blocking=False):
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"{MAX_WATCHES} watches are open")
        try:
            if calls.is_ready:
                yield status(request.service)
            while calls.is_ready and context.is_active():
                time.sleep(0.2)
            yield status(request.service)
        finally:
            watches.release()

    codecs = HealthCheckRequest.FromString, HealthCheckResponse.SerializeToString
    return {
        "Check": grpc.unary_unary_rpc_method_handler(check, *codecs),
        "Watch": grpc.unary_stream_rpc_method_handler(watch, *codecs),
    }
