"""Puts a worker's services on the gRPC port."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from limner.limits import MAX_MESSAGE_BYTES
from limner.server import classifier, health
from limner.server.admission import MAX_CALLS
from limner.server.calls import MAX_STREAMS, Calls
from limner.server.errors import StartError
from limner.server.open_inference import messages as open_inference
from limner.server.open_inference.adapter import OpenInference
from limner.server.service import Service
from limner.server.settings import Settings
from limner.server.tls import server_credentials
from limner.server.tracing import tracing_interceptors
from limner.v1 import classifier_pb2

# Threads start only as needed. There are more than can be kept busy, so that refusals and health
# checks always find one.
_THREADS = MAX_CALLS + MAX_STREAMS + health.MAX_WATCHES + 128


def listen(service: Service, calls: Calls, settings: Settings) -> grpc.Server:
    server = grpc.server(
        ThreadPoolExecutor(_THREADS),
        interceptors=tracing_interceptors(),
        options=_options(settings),
        maximum_concurrent_rpcs=2 * _THREADS,
    )
    services = {
        classifier.NAME: classifier.Classifier(service, settings.prototype_pictures).handlers(
            calls
        ),
        open_inference.NAME: OpenInference(service, calls).handlers(),
    }
    services[health.NAME] = health.health_handlers(calls, list(services))
    for name, handlers in services.items():
        server.add_registered_method_handlers(name, handlers)
    for module in (classifier_pb2, health_pb2, reflection_pb2):
        open_inference.POOL.Add(FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb))
    reflection.enable_server_reflection(
        [*services, reflection.SERVICE_NAME], server, open_inference.POOL
    )

    address, credentials = settings.address(settings.port), server_credentials(settings)
    try:
        if credentials:
            server.add_secure_port(address, credentials)
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        raise StartError(f"cannot listen on {address}; is the port in use?") from None
    server.start()
    return server


def _options(settings: Settings) -> list[tuple[str, int]]:
    options = {
        "grpc.so_reuseport": settings.workers != 1,
        "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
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
