"""Standard gRPC health. Unlike the stock servicer's, a Watch ends when the server stops."""

import threading
from collections.abc import Callable

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from limner.server.core.service import Service
from limner.server.grpc.handlers import Handler

Send = Callable[[HealthCheckResponse | None], None]  # None ends the call


class Health:
    name = "grpc.health.v1.Health"

    def __init__(self, service: Service, names: list[str], workers: int) -> None:
        self._service, self._names = service, names
        self._trailer = (("limner-workers", str(workers)),)  # how many connections can be of use
        self._lock = threading.Lock()  # keeps each watcher's messages in order
        self._watchers: dict[Send, tuple[str, HealthCheckResponse]] = {}
        self._is_closed = False
        service.readiness_observers.append(self._announce)

    def handlers(self) -> dict[str, Handler]:
        def watch(request: HealthCheckRequest, context: grpc.ServicerContext, send: Send) -> None:
            with self._lock:
                send(status := self._status(request.service))
                self._watchers[send] = request.service, status
                if self._is_closed or not context.add_callback(lambda: self._forget(send)):
                    self._forget(send)
                    send(None)

        # As the stock servicer's is, so that a watch holds no thread and any number can be open.
        watch.experimental_non_blocking = True  # type: ignore[attr-defined]
        codecs = HealthCheckRequest.FromString, HealthCheckResponse.SerializeToString
        return {
            "Check": grpc.unary_unary_rpc_method_handler(self._check, *codecs),
            "Watch": grpc.unary_stream_rpc_method_handler(watch, *codecs),
        }

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for send in list(self._watchers):
                send(None)

    def _check(
        self, request: HealthCheckRequest, context: grpc.ServicerContext
    ) -> HealthCheckResponse:
        if (reply := self._status(request.service)).status == HealthCheckResponse.SERVICE_UNKNOWN:
            context.abort(grpc.StatusCode.NOT_FOUND, f"the services are: {', '.join(self._names)}")
        context.set_trailing_metadata(self._trailer)
        return reply

    def _status(self, name: str) -> HealthCheckResponse:
        known = "SERVING" if self._service.is_ready else "NOT_SERVING"
        return HealthCheckResponse(
            status=known if name in ("", *self._names) else "SERVICE_UNKNOWN"
        )

    def _announce(self) -> None:
        with self._lock:
            for send, (name, told) in list(self._watchers.items()):
                if (status := self._status(name)) != told:
                    told.CopyFrom(status)
                    send(status)

    def _forget(self, send: Send) -> None:
        """Without the lock: gRPC calls this on the one thread that a `send` waits for."""
        self._watchers.pop(send, None)
