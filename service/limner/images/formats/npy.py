"""One array, as `numpy.save` writes it. Clients send counts so, for the model to scale."""

import io
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from limner.errors import UnreadableImageError
from limner.images.flattening import Raster
from limner.images.formats import Opened
from limner.images.pixels import channels_last

_NANOSECONDS = 10  # a pixel
_HEADER_START = 8  # after the signature and the version


def open_npy(data: bytes) -> Opened:
    end = _HEADER_START + 2 + int.from_bytes(data[_HEADER_START : _HEADER_START + 2], "little")
    shape, order, dtype = _parsed(data[_HEADER_START:end])
    if dtype.kind not in "buif":
        raise UnreadableImageError(f"an image must hold numbers, not {dtype}")
    samples = channels_last(np.ndarray(shape, dtype, data, end, order=order)[None])[0]
    size = samples.shape[1], samples.shape[0]
    return Opened("array", size, 1, _NANOSECONDS, lambda: Raster(samples), dtype != np.uint8)


def npy_file(samples: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.save(file, samples, allow_pickle=False)
    return file.getvalue()


@lru_cache(maxsize=16)  # parsing takes longer than framing, and a batch has one header
def _parsed(header: bytes) -> tuple[tuple[int, ...], Literal["C", "F"], np.dtype[Any]]:
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(io.BytesIO(header))
    return shape, "F" if is_fortran else "C", dtype
