"""Bicubic resizing as two matrix products, which take a third of the time of Pillow's loops."""

from functools import lru_cache

import numpy as np
from PIL import Image

from limner.arrays import Floats, Pixels

_BAND = 16  # output lines a product; a wider band is mostly zeros
_ONE_BAND = 64  # up to this many lines, a second call costs more than the zeros do
_MAX_SIDE = 768  # bounds the weights that are kept

Band = tuple[slice, slice, Floats]  # input lines, output lines, and weights [input, output]


def resize(pixels: Pixels, height: int, width: int) -> Pixels:
    """Within a grey level or two of Pillow's BICUBIC, for [H, W] and [H, W, C]."""
    if max(pixels.shape[:2]) > _MAX_SIDE:
        return np.asarray(Image.fromarray(pixels).resize((width, height)))
    columns = _across(pixels.reshape(len(pixels), -1), height)  # [W x C, height]
    planes = _across(columns.reshape(pixels.shape[1], -1), width)  # [C x height, width]
    rounded = np.rint(planes, out=planes).clip(0, 255, out=planes).astype(np.uint8)
    if pixels.ndim == 2:
        return rounded
    return np.stack(list(rounded.reshape(-1, height, width)), axis=2)


def _across(lines: Pixels | Floats, count: int) -> Floats:
    """Resamples [lines, length] to `count` lines, and gives them transposed."""
    bands = _bands(len(lines), count)
    if len(bands) == 1:
        return lines.astype(np.float32, copy=False).T @ bands[0][2]
    result = np.empty((lines.shape[1], count), np.float32)
    for inputs, outputs, weights in bands:
        np.matmul(lines[inputs].astype(np.float32, copy=False).T, weights, out=result[:, outputs])
    return result


@lru_cache(maxsize=1024)
def _bands(inputs: int, outputs: int) -> list[Band]:
    step = inputs / outputs
    support = 2 * max(1, step)
    bands, lines = [], outputs if outputs <= _ONE_BAND else _BAND
    for start in range(0, outputs, lines):
        centres = (np.arange(start, min(outputs, start + lines), dtype=np.float32) + 0.5) * step
        first = max(0, int(centres[0] - support))
        end = min(inputs, int(centres[-1] + support) + 1)
        offsets = np.arange(first, end, dtype=np.float32)[:, None] + 0.5 - centres
        weights = _cubic(np.abs(offsets) * (2 / support))
        bands.append((slice(first, end), slice(start, start + lines), weights / weights.sum(0)))
    return bands


def _cubic(x: Floats) -> Floats:
    """The Catmull-Rom kernel, for x ≥ 0."""
    x = np.minimum(x, 2)
    return np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
