"""HEIC, through a library that only decodes: an encoder would bring GPL code with it."""

import numpy as np

from limner.errors import UnreadableImageError
from limner.images.flattening import Raster
from limner.images.formats import Opened
from limner.images.pixels import check_shape

NANOSECONDS = 30  # a pixel
_HELD = 5.5  # bytes a pixel, at 8 bits with halved chroma, as phones save it
_DEARER = 1.55  # for each of: more bits, more chroma, and alpha


def open_heif(data: bytes) -> Opened:
    import pi_heif

    file = pi_heif.open_heif(data, remove_stride=False)
    image = file[file.primary_index]
    width, height = image.size
    check_shape(height, width, UnreadableImageError)
    extras = image.info["bit_depth"] > 8, image.info.get("chroma", 420) != 420, image.has_alpha
    held = _HELD * _DEARER ** sum(extras)

    def read() -> Raster:
        return Raster(np.asarray(image)[:, : image.size[0]])  # upright already; rows are padded

    return Opened("HEIC", image.size, held, NANOSECONDS, read, "16" in image.mode)
