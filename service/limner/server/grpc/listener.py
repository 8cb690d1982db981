"""Puts a worker's codecs on the gRPC port."""

import threading

import grpc
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from limner.limits import MAX_MESSAGE_BYTES
from limner.server.core.admission import MAX_CALLS
from limner.server.core.service import Service
from limner.server.errors import StartError
from limner.server.grpc.handlers import MAX_STREAMS, Handlers
from limner.server.grpc.health import Health
from limner.server.grpc.threads import HandlerThreads
from limner.server.protocols import Codec
from limner.server.protocols.classifier import Classifier
from limner.server.protocols.open_inference.adapter import OpenInference
from limner.server.protocols.open_inference.messages import POOL
from limner.server.settings import Settings
from limner.server.tls import server_credentials
from limner.v1 import classifier_pb2

# Far more than can be admitted, so that refusals and health checks always find a thread.
_MAX_HANDLERS = 3 * (MAX_CALLS + MAX_STREAMS)
_MAX_PENDING = 1500  # more would only delay the refusals, and hold their messages


class GrpcListener:
    def __init__(self, service: Service, settings: Settings) -> None:
        threads = HandlerThreads()
        codecs: list[Codec] = [
            Classifier(service, settings.prototype_pictures),
            OpenInference(service, settings),
        ]
        names = [codec.name for codec in codecs]
        self._handlers = Handlers(service, threads)
        self._health = Health(service, names, settings.workers or 1)
        self.intake = self._handlers.intake
        self._server = server = grpc.server(
            threads, options=_options(settings), maximum_concurrent_rpcs=_MAX_HANDLERS
        )
        for codec in codecs:
            server.add_registered_method_handlers(codec.name, self._handlers.of(codec))
        server.add_registered_method_handlers(Health.name, self._health.handlers())
        for module in (classifier_pb2, health_pb2, reflection_pb2):
            POOL.Add(FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb))
        names = [*names, Health.name, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server, POOL)
        _bind(server, settings)
        server.start()

    def stop(self, grace_seconds: float) -> threading.Event:
        """Once the service is closed. The event is set when the last call has ended."""
        self._health.close()
        with self._handlers.closing():
            return self._server.stop(grace_seconds)


def _bind(server: grpc.Server, settings: Settings) -> None:
    address, credentials = settings.address(settings.port), server_credentials(settings)
    try:
        if credentials:
            server.add_secure_port(address, credentials)
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        raise StartError(f"cannot listen on {address}; is the port in use?") from None


def _options(settings: Settings) -> list[tuple[str, int]]:
    options = {
        "grpc.so_reuseport": settings.workers != 1,
        # A message that is just too large then reaches a handler, which says so and counts it.
        "grpc.max_receive_message_length": MAX_MESSAGE_BYTES * 9 // 8,
        # What a call can send before its handler reads. Left to itself, gRPC allows megabytes.
        "grpc.http2.bdp_probe": False,
        "grpc.http2.lookahead_bytes": 2**18,
        "grpc.http2.max_frame_size": 2**20,
        # Left to itself, gRPC cancels calls at random once 1,000 wait to be picked up or refused.
        "grpc.server.max_pending_requests": _MAX_PENDING,
        "grpc.server.max_pending_requests_hard_limit": _MAX_PENDING,
        "grpc.enable_channelz": False,
        # Finds dead peers, and keeps idle connections alive through balancers.
        "grpc.keepalive_time_ms": 55_000,
        "grpc.keepalive_timeout_ms": 20_000,
        "grpc.keepalive_permit_without_calls": True,
        "grpc.http2.min_ping_interval_without_data_ms": 5_000,
    }
    if settings.max_connection_age:  # clients then reconnect, and so find new replicas
        options["grpc.max_connection_age_ms"] = min(
            int(settings.max_connection_age * 1000), 2**31 - 1
        )
    return [(name, int(value)) for name, value in options.items()]
