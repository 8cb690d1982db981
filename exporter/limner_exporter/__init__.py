"""Builds limner models from labelled images, with no gradient descent."""

import importlib
from typing import TYPE_CHECKING

import limner  # noqa: F401  (turns off onnxruntime's telemetry before anything can import it)

if TYPE_CHECKING:
    from limner_exporter.exporting import export

__all__ = ["export"]


def __getattr__(name: str) -> object:
    """Imports on first use: evaluating a model needs neither onnx nor scikit-learn."""
    if name != "export":
        raise AttributeError(f"module 'limner_exporter' has no attribute {name!r}")
    return importlib.import_module("limner_exporter.exporting").export
