"""Image classification with named detectors and prototypes."""

import importlib
import os
from typing import TYPE_CHECKING

# onnxruntime reads this once, at import, and otherwise sends usage telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from limner.client import AsyncClient, Client, ServiceError, Tls
    from limner.errors import LimnerError
    from limner.model.running import Model
    from limner.results.explanation import Explanation
    from limner.results.prediction import Outcome, Prediction

__all__ = [
    "AsyncClient",
    "Client",
    "Explanation",
    "LimnerError",
    "Model",
    "Outcome",
    "Prediction",
    "ServiceError",
    "Tls",
]

# Imported on first use: a client needs no onnxruntime, and `limner --help` needs neither.
_HOMES = {
    "AsyncClient": "client",
    "Client": "client",
    "Explanation": "results.explanation",
    "LimnerError": "errors",
    "Model": "model.running",
    "Outcome": "results.prediction",
    "Prediction": "results.prediction",
    "ServiceError": "client",
    "Tls": "client",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'limner' has no attribute {name!r}")
    return getattr(importlib.import_module(f"limner.{_HOMES[name]}"), name)
