"""Finds an object on a plain background."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from limner.arrays import Indices, Pixels

_MAX_BACKGROUND_SPREAD = 16  # median deviation along the border, in grey levels
_MIN_CONTRAST = 12
_SPECK_SHARE = 0.002  # of the object's area, on each side: dust must not widen the box


class Located(NamedTuple):
    background: Pixels  # one level for each channel
    ink: Image.Image  # grey: each pixel's distance from the background
    box: tuple[int, int, int, int] | None  # left, top, right, bottom; None in a blank picture


@lru_cache(maxsize=256)
def border_points(height: int, width: int) -> Indices:
    """Flat indices of points round the border.

    Corners repeat, and so weigh more: even a tightly cropped object seldom reaches them.
    """
    steps = np.arange(1, 32, 2)
    rows, columns = steps * height // 32 * width, steps * width // 32
    last_row = (height - 1) * width
    corners = np.repeat([0, width - 1, last_row, last_row + width - 1], 12)
    return np.concatenate([columns, last_row + columns, rows, rows + width - 1, corners])


def locate(image: Image.Image) -> Located | None:
    """The object in a picture of mode L or RGB, or None if the background is not plain."""
    samples = np.asarray(image).reshape(image.height * image.width, -1)
    border = samples.take(border_points(image.height, image.width), axis=0)
    background = _middle(border)
    spread = int(_middle(_distance(border, background)))
    if spread > _MAX_BACKGROUND_SPREAD:
        return None
    ink = _distance(samples, background).reshape(image.height, image.width)
    mask = (ink > _MIN_CONTRAST + 4 * spread).view(np.uint8)
    top, bottom = _span(mask.sum(axis=1, dtype=np.uint32))
    left, right = _span(mask.sum(axis=0, dtype=np.uint32))
    box = (left, top, right, bottom) if bottom > top else None
    return Located(background, Image.frombuffer("L", image.size, ink), box)


def _middle(values: Pixels) -> Pixels:
    middle: Pixels = np.sort(values, axis=0)[len(values) // 2]
    return middle


def _distance(samples: Pixels, background: Pixels) -> Pixels:
    """The largest difference over the channels: [pixels, channels] to [pixels]."""
    gaps = [
        np.abs(channel.astype(np.int16) - level).astype(np.uint8)
        for channel, level in zip(samples.T, background.tolist(), strict=True)
    ]
    distance: Pixels = gaps[0] if len(gaps) == 1 else np.maximum.reduce(gaps)
    return distance


def _span(counts: Indices) -> tuple[int, int]:
    running = counts.cumsum()
    total = int(running[-1])
    specks = int(total * _SPECK_SHARE)
    first, last = running.searchsorted((specks + 1, total - specks)).tolist()
    return first, last + 1
