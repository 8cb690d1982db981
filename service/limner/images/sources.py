"""Sorts the images that Python callers pass into the two kinds of the API: files and pixels."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from limner.arrays import Pixels
from limner.errors import InvalidInputError, UnreadableImageError
from limner.images.decoding import decode
from limner.images.pixels import check_size, pixel_batch
from limner.limits import MAX_PIXELS

ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | NDArray[Any]
ImageBatch = Iterable[ImageSource] | NDArray[Any]


def checked_image(image: ImageSource) -> ImageSource:
    """Raises InvalidInputError for what is no image at all. Reads and decodes nothing."""
    if isinstance(image, np.ndarray):
        if image.dtype == np.uint8 and image.ndim == 2 and 0 < image.size <= MAX_PIXELS:
            return image
        pixels: Pixels = pixel_batch(image[None])[0]
        return pixels
    if isinstance(image, bytes | str | os.PathLike | Image.Image | bytearray | memoryview):
        return image
    raise InvalidInputError(
        "an image must be a path, bytes, a Pillow image or a NumPy array, "
        f"not {type(image).__name__}"
    )


def file_or_pixels(image: ImageSource) -> bytes | Pixels:
    """Encoded bytes, or one image as in `pixel_batch`. Raises UnreadableImageError."""
    image = checked_image(image)
    if isinstance(image, np.ndarray):
        return image
    if isinstance(image, Image.Image):
        check_size(*image.size)
        return np.asarray(decode(image))
    try:
        content = Path(image).read_bytes() if isinstance(image, str | os.PathLike) else bytes(image)
    except OSError as error:
        raise UnreadableImageError(f"cannot read the file: {error.strerror}") from None
    if not content:
        raise UnreadableImageError("the file is empty")
    return content


def array_or_list(images: ImageBatch) -> Pixels | list[ImageSource]:
    """A batch as one checked array (see `pixel_batch`), or as a list of unread images."""
    is_array = isinstance(images, np.ndarray) and images.dtype.kind not in "OSU"
    one_colour_picture = is_array and np.ndim(images) == 3 and np.shape(images)[2] in (3, 4)  # type: ignore[arg-type]
    if one_colour_picture or isinstance(images, str | bytes | os.PathLike | Image.Image):
        raise InvalidInputError("a batch was expected, but this is one image; put it in a list")
    return pixel_batch(np.asarray(images)) if is_array else list(images)
