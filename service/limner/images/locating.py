"""Finds an object on a plain background. On thumbnails this costs as much as decoding, so it
works on bytes, where a call to NumPy would cost more than the work."""

from functools import lru_cache, reduce
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limner.arrays import Indices, Pixels

_MAX_SPREAD = 16  # the background's median deviation, in grey levels
_MIN_CONTRAST = 12
_MIN_CONTRAST_IN_SPREADS = 10
_GRAIN_IN_SPREADS = 3
_SPECK_SHARE = 0.002  # of the object's area, on each side: dust must not widen the box

Box = tuple[int, int, int, int]  # left, top, right, bottom


class Located(NamedTuple):
    background: tuple[int, ...]  # a level for each channel
    ink: Pixels  # [H, W]: each pixel's distance from the background
    box: Box | None  # None in a blank picture


def border_points(height: int, width: int) -> Indices:
    """Flat indices of points round the border.

    Corners repeat, and so weigh more: even a tightly cropped object seldom reaches them.
    """
    steps = np.arange(1, 16, 2)
    rows, columns = steps * height // 16 * width, steps * width // 16
    last_row = (height - 1) * width
    corners = np.repeat([0, width - 1, last_row, last_row + width - 1], 6)
    return np.concatenate([columns, last_row + columns, rows, rows + width - 1, corners])


def locate(picture: ArrayLike) -> Located | None:
    """The object in a grey or RGB picture, or None if the background is not plain."""
    pixels = np.asarray(picture)
    channels = [pixels] if pixels.ndim == 2 else list(np.moveaxis(pixels, 2, 0).copy())
    border = _border_of(pixels.shape[:2])
    measures = [_level_and_spread(channel.take(border)) for channel in channels]
    background, spreads = zip(*measures, strict=True)
    if (spread := max(spreads)) > _MAX_SPREAD:
        return None
    # Left in, the background's grain would show as a rectangle round the cropped object.
    grain = _GRAIN_IN_SPREADS * spread
    ink = reduce(np.maximum, map(_distances, channels, background, repeat(grain)))
    if spread and ink.item(ink.argmax()) < _MIN_CONTRAST_IN_SPREADS * spread - grain:
        return None  # a faint texture, with nothing on it
    mask = ink > _MIN_CONTRAST + spread
    (top, bottom), (left, right) = _span(mask, 1), _span(mask, 0)
    return Located(background, ink, (left, top, right, bottom) if bottom else None)


@lru_cache(maxsize=1024)
def _border_of(shape: tuple[int, int]) -> Indices:
    return border_points(*shape)


def _level_and_spread(border: Pixels) -> tuple[int, int]:
    """The median, and the median distance from it."""
    ordered = sorted(border.tobytes())
    level = ordered[middle := len(ordered) // 2]
    if ordered.count(level) > middle:
        return level, 0
    return level, sorted(bytes(ordered).translate(_distance_table(level, 0)))[middle]


def _distances(channel: Pixels, level: int, ignored: int) -> Pixels:
    if not ignored and level in (0, 255):  # a cut-out on black or white
        return ~channel if level else channel
    distances = channel.tobytes().translate(_distance_table(level, ignored))
    return np.ndarray(channel.shape, np.uint8, distances)


@lru_cache(maxsize=1024)
def _distance_table(level: int, ignored: int) -> bytes:
    return bytes(max(0, abs(value - level) - ignored) for value in range(256))


def _span(mask: np.ndarray, axis: int) -> tuple[int, int]:
    """The first line with ink, and the one after the last, with any far-off specks left out."""
    is_inked = np.logical_or.reduce(mask, axis).tobytes()
    first, end = is_inked.find(1), is_inked.rfind(1) + 1
    if is_inked.find(0, first, end) < 0:
        return first, end
    running = np.add.reduce(mask.view(np.uint8), axis, np.uint16).cumsum(dtype=np.int64)
    specks = int(running[-1] * _SPECK_SHARE)
    first, last = running.searchsorted((specks + 1, running[-1] - specks)).tolist()
    return first, last + 1
