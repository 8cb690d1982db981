"""Shorthand over spox. The opset is pinned here."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import spox.opset.ai.onnx.v18 as op
from numpy.typing import ArrayLike, NDArray
from spox import Var
from spox._future import ValuePropBackend, initializer, value_prop_backend

from limner.arrays import Floats

__all__ = ["op"]

OPSET = 18
IR_VERSION = 8

# Processors without VNNI add pairs of 8-bit products in 16 bits; 7-bit weights cannot overflow.
_WEIGHT_LIMIT = 63


_names: ContextVar[dict[bytes, str] | None] = ContextVar("names", default=None)


@contextmanager
def weight_names() -> Iterator[dict[bytes, str]]:
    """Collects the names given to constants, by their bytes: spox itself cannot name one."""
    names: dict[bytes, str] = {}
    token = _names.set(names)
    try:
        yield names
    finally:
        _names.reset(token)


def constant(array: NDArray[Any], name: str = "") -> Var:
    """`name` is what a graph viewer shows."""
    if name and (names := _names.get()) is not None:
        names.setdefault(array.tobytes(), name)
    return initializer(array)  # unlike a Constant node, it is not copied for type inference


def floats(value: ArrayLike, name: str = "") -> Var:
    return constant(np.array(value, np.float32), name)


def integers(value: ArrayLike, name: str = "") -> Var:
    return constant(np.array(value, np.int64), name)


def reshape(tensor: Var, *shape: int) -> Var:
    """As in ONNX, 0 keeps an axis and -1 takes what is left."""
    return op.reshape(tensor, integers(shape))


def sizes_of(tensor: Var) -> list[int]:
    """Of every axis but the batch."""
    shape = tensor.unwrap_tensor().shape
    assert shape is not None and all(isinstance(size, int) for size in shape[1:]), shape
    return [size for size in shape[1:] if isinstance(size, int)]


def columns(rows: Var, start: int, stop: int = 2**31) -> Var:
    """rows[:, start:stop]"""
    return op.slice(rows, integers([start]), integers([stop]), integers([1]))


def transposed(matrix: Var) -> Var:
    return op.transpose(matrix, perm=[1, 0])  # with no `perm`, onnxruntime 1.23 to 1.30 abort


def row_sums(rows: Var) -> Var:
    """[N, D] to [N, 1]. Unlike ReduceSum, MatMul rounds a row the same way in any batch."""
    return op.matmul(rows, floats(np.ones((sizes_of(rows)[-1], 1))))


def squared_lengths(rows: Var) -> Var:
    return row_sums(op.mul(rows, rows))


def unit_rows(rows: Var) -> Var:
    """row / (|row| + 1e-6)"""
    return op.div(rows, op.add(op.sqrt(squared_lengths(rows)), floats(1e-6)))


def snap_directions(matrix: Floats) -> Floats:
    """Unit columns near those of `matrix`, which `seven_bit` stores with no further loss."""
    steps = _steps(matrix).astype(np.float32)
    snapped: Floats = steps / np.linalg.norm(steps, axis=0).clip(min=1)
    return snapped


def rounded(rows: Var, reach: float) -> Var:
    """Rounds to 8 bits over ±reach."""
    step, zero = floats(reach / 127), constant(np.array(128, np.uint8))
    return op.dequantize_linear(op.quantize_linear(rows, step, zero), step, zero)


def seven_bit(matrix: Floats, name: str = "") -> Var:
    """A constant with each column stored in 7 bits.

    Given `rounded` rows and this, a CPU multiplies the integers, up to four times as fast. Other
    providers may multiply floats.
    """
    scales = floats(np.abs(matrix).max(axis=0) / _WEIGHT_LIMIT, name and f"{name}.scales")
    zeros = constant(np.zeros(matrix.shape[1], np.int8))
    steps = constant(_steps(matrix), name)
    # spox would try to evaluate this, and log its failure in a way that sets up the root logger.
    with value_prop_backend(ValuePropBackend.NONE):
        return op.dequantize_linear(steps, scales, zeros, axis=1)


def _steps(matrix: Floats) -> np.ndarray[tuple[int, ...], np.dtype[np.int8]]:
    peaks = np.abs(matrix).max(axis=0).clip(min=1e-30)
    return np.ascontiguousarray(np.rint(matrix / peaks * _WEIGHT_LIMIT), np.int8)
