"""The one route from users' images to a model's input, for export, evaluation and serving."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
from PIL import Image

from limner.arrays import Pixels
from limner.errors import UnreadableImageError
from limner.images.decoding import decode, open_header
from limner.images.framing import Framing
from limner.images.sources import ImageSource, file_or_pixels

# Given a file's pixel count before it is decoded; may hold it back until there is room.
DecodeGate = Callable[[int], AbstractContextManager[object]]


class Prepared(NamedTuple):
    framed: Pixels  # the readable images, in order
    errors: dict[int, str]  # by position among all the images, ascending


def prepare(
    images: Sequence[ImageSource] | Pixels, framing: Framing, gate: DecodeGate = nullcontext
) -> Prepared:
    """Frames a list of images, or a `pixel_batch`. An unreadable image spoils only itself."""
    if isinstance(images, np.ndarray):
        return Prepared(framing.frame_pixels(images), {})
    framed = np.empty((len(images), *framing.shape), np.uint8)
    errors: dict[int, str] = {}
    for position, image in enumerate(images):
        try:
            framed[position - len(errors)] = prepare_one(image, framing, gate)
        except UnreadableImageError as error:
            errors[position] = str(error)
    return Prepared(framed[: len(images) - len(errors)], errors)


def read_picture(image: ImageSource, framing: Framing) -> Image.Image:
    """The unframed picture, in mode L or RGB, and no larger than `framing` makes it decode."""
    content = file_or_pixels(image)
    return decode(
        open_header(content, framing) if isinstance(content, bytes) else Image.fromarray(content)
    )


def prepare_one(image: ImageSource, framing: Framing, gate: DecodeGate = nullcontext) -> Pixels:
    content = file_or_pixels(image)
    if isinstance(content, bytes):
        opened = open_header(content, framing)
        with gate(opened.width * opened.height):
            return framing.frame(decode(opened))
    framed: Pixels = framing.frame_pixels(content[None])[0]
    return framed
