"""Builds ONNX models from spox tensors, and runs parts of the graph during fitting."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import spox
from numpy.typing import NDArray

from limner.arrays import Floats
from limner.model.providers import Session, short_name
from limner_exporter.graph.tensors import IR_VERSION, OPSET
from limner_exporter.threads import in_threads

_SAMPLES_A_RUN = 64 * 28 * 28  # of images: keeps a run's tensors in cache
_VECTORS_A_RUN = 128

Step = Callable[[spox.Var], spox.Var | dict[str, spox.Var]]


def build(inputs: dict[str, spox.Var], outputs: dict[str, spox.Var]) -> onnx.ModelProto:
    model = spox.build(inputs, outputs)
    assert [(opset.domain, opset.version) for opset in model.opset_import] <= [("", OPSET)]
    model.ir_version = IR_VERSION
    return model


class Runner:
    """A step of the graph, run on the rows of a NumPy array with every CPU."""

    def __init__(self, step: Step, dtype: type, shape: Sequence[int], provider: str = "cpu"):
        rows = spox.argument(spox.Tensor(dtype, ("N", *shape)))
        results = step(rows)
        outputs = results if isinstance(results, dict) else {"result": results}
        self._names, self._dtype = list(outputs), dtype
        graph = build({"images": rows}, outputs).SerializeToString()
        self._session = Session(graph, provider)
        self.is_on_cpu = short_name(provider) == "cpu"
        self.digest = hashlib.sha256(graph).hexdigest()  # covers the weights too
        self.rows_a_run = (
            _VECTORS_A_RUN if len(shape) == 1 else max(1, _SAMPLES_A_RUN // int(np.prod(shape)))
        )

    def __call__(self, rows: NDArray[Any]) -> Floats:
        """For a step that gives one tensor."""
        return self.by_name(rows)["result"]

    def on_this_thread(self, rows: NDArray[Any]) -> Floats:
        """Likewise, for a caller that has its own threads."""
        starts = range(0, len(rows), self.rows_a_run)
        return np.concatenate([self._run(rows[at : at + self.rows_a_run])[0] for at in starts])

    def by_name(self, rows: NDArray[Any]) -> dict[str, NDArray[Any]]:
        step = self.rows_a_run
        first = self._run(rows[:step])
        if len(rows) <= step:
            return dict(zip(self._names, first, strict=True))
        results = [np.empty((len(rows), *part.shape[1:]), part.dtype) for part in first]

        def fill(start: int) -> None:
            parts = self._run(rows[start : start + step]) if start else first
            for result, part in zip(results, parts, strict=True):
                result[start : start + step] = part

        list(in_threads(fill, range(0, len(rows), step)))
        return dict(zip(self._names, results, strict=True))

    def _run(self, rows: NDArray[Any]) -> list[NDArray[Any]]:
        return self._session.run(self._names, np.ascontiguousarray(rows, self._dtype))


def run_step(step: Step, rows: NDArray[Any]) -> Floats:
    """Runs a step once, on float vectors."""
    return Runner(step, np.float32, rows.shape[1:])(rows)
