"""Prototype pictures, packed as tiles of one WebP sheet."""

import io
import math

import numpy as np
from PIL import Image

from limner.arrays import Pixels
from limner.images.framing import Framing

_MAX_SHEET_SIDE = 16_383  # WebP's


def pack_pictures(pictures: Pixels) -> bytes:
    count, height, width, *channels = pictures.shape
    columns = math.isqrt(count - 1) + 1
    tiles = np.zeros((columns * columns, height, width, *channels), np.uint8)
    tiles[:count] = pictures
    grid = tiles.reshape(columns, columns, height, width, *channels).swapaxes(1, 2)
    sheet = Image.fromarray(grid.reshape(columns * height, columns * width, *channels))
    sheet.thumbnail((_MAX_SHEET_SIDE // columns * columns,) * 2)
    packed = io.BytesIO()
    sheet.save(packed, "WEBP", quality=70, method=2)
    return packed.getvalue()


def unpack_pictures(packed: bytes, count: int, framing: Framing) -> Pixels:
    """Gives [count, *framing.shape]."""
    columns = math.isqrt(count - 1) + 1
    sheet = Image.open(io.BytesIO(packed), formats=["WEBP"]).convert(framing.pillow_mode)
    sheet = sheet.resize((columns * framing.width, columns * framing.height))
    grid = np.asarray(sheet).reshape(columns, framing.height, columns, *framing.shape[1:])
    return grid.swapaxes(1, 2).reshape(-1, *framing.shape)[:count]
