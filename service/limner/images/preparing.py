"""The one route from users' images to a model's input, for export, evaluation and serving."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limner.arrays import Pixels
from limner.errors import UnreadableImageError
from limner.images.decoding import decode
from limner.images.framing import Framing
from limner.images.sources import ImageSource, file_or_pixels


class Prepared(NamedTuple):
    framed: Pixels  # the readable images, in order
    errors: dict[int, str]  # by position among all the images, ascending


def prepare(images: Sequence[ImageSource] | Pixels, framing: Framing) -> Prepared:
    """Frames a list of images, or a `pixel_batch`. An unreadable image spoils only itself."""
    if isinstance(images, np.ndarray):
        return Prepared(framing.frame_pixels(images), {})
    framed = np.empty((len(images), *framing.shape), np.uint8)
    errors: dict[int, str] = {}
    for position, image in enumerate(images):
        try:
            framed[position - len(errors)] = prepare_one(image, framing)
        except UnreadableImageError as error:
            errors[position] = str(error)
    return Prepared(framed[: len(images) - len(errors)], errors)


def prepare_one(image: ImageSource, framing: Framing) -> Pixels:
    content = file_or_pixels(image)
    if isinstance(content, bytes):
        return framing.frame(decode(content, framing))
    framed: Pixels = framing.frame_pixels(content[None])[0]
    return framed
