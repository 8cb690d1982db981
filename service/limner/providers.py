"""Opens ONNX Runtime sessions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from limner.arrays import Pixels


class Session:
    """One graph on one execution provider. `run` uses one thread, and is thread-safe."""

    def __init__(
        self, model: bytes, provider: str = "cpu", scalars: Mapping[str, float] | None = None
    ) -> None:
        """`scalars` replaces float initializers of the graph, by name."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._scalars = {  # the session borrows their memory
            name: onnxruntime.OrtValue.ortvalue_from_numpy(np.array(value, np.float32))
            for name, value in (scalars or {}).items()
        }
        for name, value in self._scalars.items():
            options.add_initializer(name, value)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, outputs: Sequence[str], images: Pixels) -> list[NDArray[Any]]:
        results: list[NDArray[Any]] = self._session.run(outputs, {"images": images})
        return results
