"""OpenTelemetry traces, configured by the standard variables. When off, nothing is imported."""

import importlib
import os
from collections.abc import Mapping
from typing import Any

from limner.server.errors import StartError
from limner.server.logs import log

_EXPORTERS = {"otlp", "console"}
_SERVER_FAULTS = {"INTERNAL", "UNAVAILABLE", "DEADLINE_EXCEEDED"}


class Tracer:
    """Makes a server span for each call, which continues the caller's trace."""

    def __init__(self, exporters: set[str]) -> None:
        from opentelemetry import propagate, trace
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider, export

        attributes = os.getenv("OTEL_RESOURCE_ATTRIBUTES", "")
        is_named = os.getenv("OTEL_SERVICE_NAME") or "service.name" in attributes
        resource = Resource.create({} if is_named else {"service.name": "limner"})
        provider = TracerProvider(resource=resource)
        for name in exporters:
            spans = export.ConsoleSpanExporter() if name == "console" else _otlp_exporter()
            provider.add_span_processor(export.BatchSpanProcessor(spans))
        self._tracer, self._extract = provider.get_tracer("limner"), propagate.extract
        self._kind, self._failed = trace.SpanKind.SERVER, trace.StatusCode.ERROR

    def start(self, name: str, headers: Mapping[str, str]) -> Any:
        return self._tracer.start_span(name, self._extract(headers), self._kind)

    def end(self, span: Any, model: str, code: str) -> None:
        span.set_attributes({"limner.model": model, "rpc.response.status_code": code})
        if code in _SERVER_FAULTS:
            span.set_status(self._failed, code)
        span.end()


def configured_tracer() -> Tracer | None:
    if not (exporters := _exporter_names()):
        return None
    try:
        return Tracer(exporters)
    except ImportError:
        raise StartError(
            "the OTEL_ variables ask for traces; install limner with its `tracing` extra, "
            "or set OTEL_TRACES_EXPORTER=none"
        ) from None


def _exporter_names() -> set[str]:
    """As the specification has it: a list, in any case, whose unknown entries are only logged."""
    if _variable("OTEL_SDK_DISABLED") == "true":
        return set()
    default = "otlp" if _otlp_variable("ENDPOINT") else "none"
    names = {name.strip() for name in (_variable("OTEL_TRACES_EXPORTER") or default).split(",")}
    if unknown := names - _EXPORTERS - {"none", ""}:
        log.warning("Ignoring unknown trace exporters", extra={"exporters": sorted(unknown)})
    return names & _EXPORTERS


def _otlp_exporter() -> Any:
    transport = "grpc" if _otlp_variable("PROTOCOL") == "grpc" else "http"
    module = f"opentelemetry.exporter.otlp.proto.{transport}.trace_exporter"
    return importlib.import_module(module).OTLPSpanExporter()


def _otlp_variable(name: str) -> str:
    return _variable(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _variable(f"OTEL_EXPORTER_OTLP_{name}")


def _variable(name: str) -> str:
    return os.getenv(name, "").strip().lower()
