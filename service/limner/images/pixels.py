"""Checks arrays of images, and puts their channels last."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Pixels
from limner.errors import InvalidInputError, LimnerError
from limner.images.levels import Extent, eight_bit
from limner.limits import MAX_PIXELS

MAX_SIDE = 65_535  # as in a JPEG; decoders and resizers keep tables that grow with a side
_SAMPLES_A_STEP = 2**20


def check_shape(height: int, width: int, error: type[LimnerError] = InvalidInputError) -> None:
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE and height * width <= MAX_PIXELS):
        raise error(
            f"the image is {width} x {height} pixels; it must have from 1 pixel to "
            f"{MAX_PIXELS // 10**6} megapixels, and at most {MAX_SIDE:,} a side"
        )


def pixel_batch(images: NDArray[Any]) -> NDArray[Any]:
    """Checks an array of images; gives [N, H, W], or [N, H, W, C] with 2 to 4 channels.

    Bytes, booleans and fractions come back as uint8. Counts come back as they are, because only
    a model's framing knows their depth.
    """
    images = channels_last(images)
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind not in "buif":
        raise InvalidInputError(f"an image must hold numbers, not {images.dtype}")
    if images.dtype.kind == "u":
        return images
    low, high = float(images.min(initial=0)), float(images.max(initial=0))
    if not (low == 0 and high < np.inf):
        for image in images:
            _check_range(image)
    is_fraction = Extent(low, high, images.dtype.kind in "bf").is_fraction
    return _from_fractions(images) if is_fraction else images


def channels_last(images: NDArray[Any]) -> NDArray[Any]:
    """A last axis of 1 to 4 is the channels. Only failing that is the axis after the batch's."""
    if images.ndim == 4 and images.shape[3] > 4 and images.shape[1] in (1, 3, 4):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim not in (3, 4) or (images.ndim == 4 and not 1 <= images.shape[3] <= 4):
        raise InvalidInputError(
            "an image must be shaped [height, width], [height, width, 1 to 4 channels] or "
            f"[1, 3 or 4 channels, height, width], not {list(images.shape[1:])}; "
            "a batch has images along one more, first, axis"
        )
    check_shape(images.shape[1], images.shape[2])
    return images[..., 0] if images.shape[3:] == (1,) else images


def _check_range(image: NDArray[Any]) -> None:
    extent = Extent(float(image.min()), float(image.max()), image.dtype.kind == "f")
    if not math.isfinite(extent.peak - extent.low) or extent.is_signed(8):
        raise InvalidInputError(
            f"pixel values run from {extent.low:g} to {extent.peak:g}; scale them to 0..1 or 0..255"
        )


def _from_fractions(images: NDArray[Any]) -> Pixels:
    pixels = np.empty(images.shape, np.uint8)
    step = max(1, _SAMPLES_A_STEP // max(1, images[:1].size))
    for start in range(0, len(images), step):
        pixels[start : start + step] = eight_bit(images[start : start + step], 0, 1)
    return pixels
