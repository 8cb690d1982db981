"""Finds an object on a plain background. On thumbnails this costs as much as decoding, so it
works on bytes, where a call to NumPy would cost more than the work."""

from functools import lru_cache, reduce
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

from limner.arrays import Indices

_MAX_SPREAD = 16  # the background's median deviation, in grey levels
_MIN_CONTRAST = 12
_MIN_CONTRAST_IN_SPREADS = 10
_GRAIN_IN_SPREADS = 3
_SPECK_SHARE = 0.002  # of the object's area, on each side: dust must not widen the box

Box = tuple[int, int, int, int]  # left, top, right, bottom


class Located(NamedTuple):
    background: tuple[int, ...]  # a level for each channel
    ink: Image.Image  # grey: each pixel's distance from the background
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


def locate(image: Image.Image) -> Located | None:
    """The object in a picture of mode L or RGB, or None if the background is not plain."""
    channels = (
        [image.tobytes()] if image.mode == "L" else [band.tobytes() for band in image.split()]
    )
    background, spreads = zip(
        *map(_level_and_spread, map(_border_of(image.size), channels)), strict=True
    )
    if (spread := max(spreads)) > _MAX_SPREAD:
        return None
    # Left in, the background's grain would show as a rectangle round the cropped object.
    grain = _GRAIN_IN_SPREADS * spread
    inks = [
        data.translate(_distances(level, grain))
        for data, level in zip(channels, background, strict=True)
    ]
    ink = reduce(ImageChops.lighter, [Image.frombytes("L", image.size, data) for data in inks])
    samples = np.frombuffer(inks[0] if len(inks) == 1 else ink.tobytes(), np.uint8)
    if spread and samples.max() < _MIN_CONTRAST_IN_SPREADS * spread - grain:
        return None  # a faint texture, with nothing on it
    mask = (samples > _MIN_CONTRAST + spread).reshape(image.height, image.width)
    (top, bottom), (left, right) = _span(mask, 1), _span(mask, 0)
    return Located(background, ink, (left, top, right, bottom) if bottom else None)


@lru_cache(maxsize=256)
def _border_of(size: tuple[int, int]) -> "itemgetter[tuple[int, ...]]":
    return itemgetter(*border_points(size[1], size[0]).tolist())


def _level_and_spread(border: tuple[int, ...]) -> tuple[int, int]:
    """The median, and the median distance from it."""
    level = sorted(border)[middle := len(border) // 2]
    return level, sorted(bytes(border).translate(_distances(level, 0)))[middle]


@lru_cache(maxsize=1024)
def _distances(level: int, ignored: int) -> bytes:
    return bytes(max(0, abs(value - level) - ignored) for value in range(256))


def _span(mask: np.ndarray, axis: int) -> tuple[int, int]:
    """The first line with ink, and the one after the last, with any far-off specks left out."""
    is_inked = np.logical_or.reduce(mask, axis).tobytes()
    first, end = is_inked.find(1), is_inked.rfind(1) + 1
    if is_inked.find(0, first, end) < 0:
        return first, end
    running = mask.sum(axis).cumsum()
    specks = int(running[-1] * _SPECK_SHARE)
    first, last = running.searchsorted((specks + 1, running[-1] - specks)).tolist()
    return first, last + 1
