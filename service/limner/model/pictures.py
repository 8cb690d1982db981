"""Prototype pictures, packed as tiles of one WebP sheet."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from PIL import Image

from limner.arrays import Pixels
from limner.images.framing import Framing
from limner.model.file import PICTURES_KEY, ModelFile

_MOST_SHEET_SIDE = 4096  # larger frames are stored shrunk, so that a sheet decodes to 64 MB at most


def pack_pictures(pictures: Iterable[Pixels], count: int, framing: Framing) -> bytes:
    columns = _columns(count)
    scale = min(1, _MOST_SHEET_SIDE / columns / max(framing.height, framing.width))
    width, height = (max(1, int(side * scale)) for side in (framing.width, framing.height))
    sheet = Image.new(framing.pillow_mode, (columns * width, columns * height))
    for place, picture in enumerate(pictures):
        row, column = divmod(place, columns)
        tile = Image.fromarray(picture).resize((width, height))
        sheet.paste(tile, (column * width, row * height))
    packed = io.BytesIO()
    sheet.save(packed, "WEBP", quality=70, method=2)
    return packed.getvalue()


class StoredPictures(Mapping[int, Pixels]):
    """Each prototype's picture, at the frame's size. Empty for a model that holds none."""

    def __init__(self, file: ModelFile) -> None:
        packed, self._framing = file.attachment(PICTURES_KEY), file.card.framing
        self._count = sum(file.card.prototypes) if packed else 0
        if packed:
            sheet = Image.open(io.BytesIO(packed), formats=["WEBP"])
            self._sheet = sheet.convert(self._framing.pillow_mode)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        return iter(range(self._count))

    def __getitem__(self, prototype: int) -> Pixels:
        if not 0 <= prototype < self._count:
            raise KeyError(prototype)
        columns = _columns(self._count)
        row, column = divmod(int(prototype), columns)
        width, height = (side / columns for side in self._sheet.size)
        box = column * width, row * height, (column + 1) * width, (row + 1) * height
        return np.asarray(self._sheet.crop(box).resize((self._framing.width, self._framing.height)))


def _columns(count: int) -> int:
    return math.isqrt(count - 1) + 1
