"""Builds ONNX models from spox tensors, and runs parts of the graph during fitting."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnx
import spox
from numpy.typing import NDArray

from limner.arrays import Floats
from limner.cpus import available_cpus
from limner.model.providers import cpu_session
from limner_exporter.graph.tensors import IR_VERSION, OPSET

_VALUES_A_RUN = 64 * 28 * 28  # keeps a run's tensors in cache


def build(inputs: dict[str, spox.Var], outputs: dict[str, spox.Var]) -> onnx.ModelProto:
    model = spox.build(inputs, outputs)
    assert [(opset.domain, opset.version) for opset in model.opset_import] <= [("", OPSET)]
    model.ir_version = IR_VERSION
    return model


class Runner:
    """A function from one tensor to another, run on NumPy arrays with every CPU."""

    def __init__(self, step: Callable[[spox.Var], spox.Var], dtype: type, shape: Sequence[int]):
        rows = spox.argument(spox.Tensor(dtype, ("N", *shape)))
        self._session = cpu_session(build({"in": rows}, {"out": step(rows)}).SerializeToString())
        self._rows_a_run = max(16, _VALUES_A_RUN // int(np.prod(shape)))

    def __call__(self, rows: NDArray[Any]) -> Floats:
        first = self._run(rows[:1])
        results = np.empty((len(rows), *first.shape[1:]), np.float32)

        def fill(start: int) -> None:
            part = slice(start, start + self._rows_a_run)
            results[part] = self._run(rows[part])

        with ThreadPoolExecutor(available_cpus()) as pool:
            list(pool.map(fill, range(0, len(rows), self._rows_a_run)))
        return results

    def _run(self, rows: NDArray[Any]) -> Floats:
        result: Floats = self._session.run(None, {"in": np.ascontiguousarray(rows)})[0]
        return result
