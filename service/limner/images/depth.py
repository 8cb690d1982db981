"""Finds the depth of a set of training images, for `Framing.bits`."""

import contextlib
from collections.abc import Sequence

import numpy as np

from limner.arrays import Pixels
from limner.errors import UnreadableImageError
from limner.images.costs import file_cost
from limner.images.decoding import DecoderErrors, open_file
from limner.images.framing import Framing
from limner.images.levels import OVERSHOOT, Extent
from limner.images.sources import ImageSource, file_or_raster

_LOOKED_AT = 500
_STRAY_SHARE = 0.02  # a few files converted to a greater depth must not darken all the others
_ANY_FRAMING = Framing("scene", 8, 8)


def find_bits(images: Sequence[ImageSource] | Pixels) -> int:
    """The least even depth that holds the counts in these images; 8 if they hold none."""
    if isinstance(images, np.ndarray):
        return 8
    rows = np.random.default_rng(0).permutation(len(images))[:_LOOKED_AT]
    extents = filter(None, (_extent(images[row]) for row in rows.tolist()))
    depths = sorted(_depth(extent) for extent in extents if not extent.is_fraction)
    if len(depths) <= _STRAY_SHARE * len(rows):
        return 8
    bits = depths[-1 - int(_STRAY_SHARE * len(depths))]
    return 8 if bits == 6 else bits  # dim 8-bit pictures; only 0..15 is a scale of its own


def _extent(image: ImageSource) -> Extent | None:
    """None unless the image is deep. No other file is decoded."""
    with contextlib.suppress(UnreadableImageError):  # named later, when all are framed
        content = file_or_raster(image)
        with DecoderErrors():
            if isinstance(content, bytes):
                opened = open_file(content, _ANY_FRAMING)
                file_cost(opened, _ANY_FRAMING)  # refuses what is too large
                return opened.read().extents()[0] if opened.is_deep else None
            return content.extents()[0] if content.is_deep else None
    return None


def _depth(extent: Extent) -> int:
    peak = extent.peak / (1 + OVERSHOOT) if extent.is_float else extent.peak
    return max(2, (int(peak).bit_length() + 1) // 2 * 2)
