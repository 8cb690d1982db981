"""A module for each family of files. Each reads a header, and says what the pixels will cost.

A decoder's library is imported when its first file arrives, and none of its settings is changed.
"""

from collections.abc import Callable
from typing import NamedTuple

from limner.images.flattening import Raster


class Opened(NamedTuple):
    kind: str  # for messages
    size: tuple[int, int]  # width and height
    held: float  # bytes a pixel at the decoder's peak, measured and rounded up
    nanoseconds: float  # a pixel, likewise
    read: Callable[[], Raster]
    is_deep: bool = False
