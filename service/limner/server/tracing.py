"""OpenTelemetry traces, configured by the standard variables. When off, nothing is imported."""

import importlib
import os
from typing import Any

from limner.server.errors import StartError


def tracing_interceptors() -> list[Any]:
    exporter = _exporter_name()
    if exporter == "none":
        return []
    try:
        from opentelemetry.instrumentation.grpc import filters, server_interceptor
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider, export

        spans = export.ConsoleSpanExporter() if exporter == "console" else _otlp_exporter()
    except ImportError:
        raise StartError(
            "the OTEL_ variables ask for traces; install limner with its `tracing` extra, "
            "or set OTEL_TRACES_EXPORTER=none"
        ) from None
    is_named = os.getenv("OTEL_SERVICE_NAME") or "service.name" in os.getenv(
        "OTEL_RESOURCE_ATTRIBUTES", ""
    )
    provider = TracerProvider(
        resource=Resource.create({} if is_named else {"service.name": "limner"})
    )
    provider.add_span_processor(export.BatchSpanProcessor(spans))
    return [server_interceptor(provider, filters.negate(filters.health_check()))]  # type: ignore[no-untyped-call]


def _exporter_name() -> str:
    if os.getenv("OTEL_SDK_DISABLED", "").lower() == "true":
        return "none"
    endpoint = os.getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or os.getenv(
        "OTEL_EXPORTER_OTLP_ENDPOINT"
    )
    name = os.getenv("OTEL_TRACES_EXPORTER") or ("otlp" if endpoint else "none")
    if name not in ("otlp", "console", "none"):
        raise StartError(f"OTEL_TRACES_EXPORTER is {name}; use otlp, console or none")
    return name


def _otlp_exporter() -> Any:
    protocol = os.getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.getenv(
        "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    transport = "grpc" if protocol == "grpc" else "http"
    module = importlib.import_module(
        f"opentelemetry.exporter.otlp.proto.{transport}.trace_exporter"
    )
    return module.OTLPSpanExporter()
