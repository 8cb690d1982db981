"""The one route from users' images to a model's input, for export, evaluation and serving."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
from PIL import Image

from limner.arrays import Pixels
from limner.errors import UnreadableImageError
from limner.images.costs import Cost, file_cost
from limner.images.decoding import DecoderErrors, open_file
from limner.images.framing import Framing
from limner.images.sources import ImageSource, file_or_raster

# Entered once a file's header is read, and left when it is framed; may wait until there is room.
Admit = Callable[[Cost], AbstractContextManager[object]]


class Prepared(NamedTuple):
    framed: Pixels  # the readable images, in order
    errors: dict[int, str]  # by position among all the images, ascending


def prepare(
    images: Sequence[ImageSource] | Pixels, framing: Framing, admit: Admit = nullcontext
) -> Prepared:
    """Frames a list of images, or a uint8 `pixel_batch`. An unreadable image spoils only itself."""
    if isinstance(images, np.ndarray):
        return Prepared(framing.frame_pixels(images), {})
    framed = np.empty((len(images), *framing.shape), np.uint8)
    errors: dict[int, str] = {}
    for position, image in enumerate(images):
        try:
            framed[position - len(errors)] = _read(image, framing, admit, framing.frame)
        except UnreadableImageError as error:
            errors[position] = str(error)
    return Prepared(framed[: len(images) - len(errors)], errors)


def prepare_one(image: ImageSource, framing: Framing, admit: Admit = nullcontext) -> Pixels:
    return _read(image, framing, admit, framing.frame)


def read_picture(image: ImageSource, framing: Framing) -> Image.Image:
    """The unframed picture, in mode L or RGB, reduced as far as `framing` allows."""
    return Image.fromarray(_read(image, framing, nullcontext, np.asarray))


def _read(
    image: ImageSource, framing: Framing, admit: Admit, finish: Callable[[Pixels], Pixels]
) -> Pixels:
    content = file_or_raster(image)
    if not isinstance(content, bytes):
        with DecoderErrors():
            return finish(framing.flatten(content))
    with DecoderErrors():
        file = open_file(content, framing)
    with admit(file_cost(file, framing)):
        with DecoderErrors():
            picture = framing.flatten(file.read())
        del file  # and with it the decoder's copy
        return finish(picture)
