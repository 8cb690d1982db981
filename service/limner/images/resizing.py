"""Bicubic resizing in under half of Pillow's time."""

from functools import lru_cache

import numpy as np
import pic_scale
from PIL import Image

from limner.arrays import Floats, Pixels

_MOST_PRODUCTS = 2**19  # past about this many, BLAS wakes its threads
_LONGEST_SIDE = 192  # bounds the weights that are kept
_BLACK, _WHITE = np.float32(0), np.float32(255)


def resize(pixels: Pixels, height: int, width: int) -> Pixels:
    """For [H, W] and [H, W, 3]."""
    rows, columns = pixels.shape[:2]
    is_small = max(rows, columns, height, width) <= _LONGEST_SIDE
    if pixels.ndim == 2 and is_small and height * columns * max(rows, width) <= _MOST_PRODUCTS:
        # Two matrix products take less time than handing a grey thumbnail to the library.
        down, across = resizing_matrix(rows, height), resizing_matrix(columns, width)
        values = down @ pixels.astype(np.float32) @ across.T
        rounded: Pixels = np.rint(values, out=values).clip(_BLACK, _WHITE).astype(np.uint8)
        return rounded
    image = Image.fromarray(pixels)
    return np.asarray(pic_scale.resize(image, (width, height), pic_scale.Resampling.CATMULL_ROM))


@lru_cache(maxsize=2048)
def resizing_matrix(old: int, new: int, how: Image.Resampling = Image.Resampling.BICUBIC) -> Floats:
    """[new, old]: what Pillow's resize does to one line."""
    return np.asarray(Image.fromarray(np.eye(old, dtype=np.float32)).resize((old, new), how))
