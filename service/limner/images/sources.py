"""Sorts the images that Python callers pass into the two kinds of the API: files and pixels."""

import io
import os
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from limner.arrays import Pixels
from limner.errors import InvalidInputError, UnreadableImageError
from limner.images.decoding import DecoderErrors
from limner.images.flattening import Raster, flatten
from limner.images.formats.npy import npy_file
from limner.images.formats.pillow import has_deep_colour
from limner.images.pixels import check_shape, pixel_batch
from limner.limits import MAX_MESSAGE_BYTES

Held = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | NDArray[Any]
ImageSource = Held | IO[bytes]
ImageBatch = Iterable[ImageSource] | NDArray[Any]

_READ_LATER = (bytes, str, os.PathLike, Image.Image, bytearray, memoryview)


def checked_image(image: ImageSource) -> Held:
    """Raises InvalidInputError for what is no image at all. Decodes nothing, but reads an open
    file, which its owner may close."""
    if isinstance(image, _READ_LATER):
        return image
    if hasattr(image, "__array__"):  # tensors too
        array = np.asarray(image)
        if array.dtype == np.uint8 and array.ndim == 2:
            check_shape(*array.shape)
            return array
        checked: NDArray[Any] = pixel_batch(array[None])[0]
        return checked
    if hasattr(image, "read"):
        return _contents(image)
    raise InvalidInputError(
        "an image must be a path, bytes, an open binary file, a Pillow image or a NumPy array, "
        f"not {type(image).__name__}"
    )


def file_or_raster(image: ImageSource) -> bytes | Raster:
    """Raises UnreadableImageError."""
    image = checked_image(image)
    if isinstance(image, bytes) and image:
        return image
    if isinstance(image, np.ndarray):
        return Raster(image)
    if isinstance(image, Image.Image):
        check_shape(image.height, image.width, UnreadableImageError)
        with DecoderErrors():
            return _contents(image.fp) if has_deep_colour(image) else Raster.of(image)  # type: ignore[attr-defined]
    content = _read(image) if isinstance(image, str | os.PathLike) else bytes(image)
    if not content:
        raise UnreadableImageError("the file is empty")
    return content


def file_or_pixels(image: ImageSource) -> bytes | Pixels:
    """What a client sends: encoded bytes, or one uint8 image. Raises UnreadableImageError."""
    content = file_or_raster(image)
    if isinstance(content, bytes):
        return content
    picture, turn, transparent = content
    with DecoderErrors():
        if isinstance(picture, np.ndarray):
            return _deep_file(picture) if content.is_deep else picture
        if not content.is_deep:
            return flatten(content)
        samples = np.asarray(picture if turn is None else picture.transpose(turn))
        if transparent is not None:
            samples = np.dstack([samples, (samples != transparent) * np.uint8(255)])
        return _deep_file(samples)


def array_or_list(images: ImageBatch) -> Pixels | list[ImageSource]:
    """A batch as one checked uint8 array (see `pixel_batch`), or as a list of undecoded images."""
    array = np.asarray(images) if hasattr(images, "__array__") else None
    if array is not None and array.dtype.kind in "OSU":
        array = None
    one_colour_picture = array is not None and array.ndim == 3 and array.shape[2] in (3, 4)
    if one_colour_picture or isinstance(images, _READ_LATER) or hasattr(images, "read"):
        raise InvalidInputError("a batch was expected, but this is one image; put it in a list")
    if array is None:
        return [checked_image(image) if hasattr(image, "read") else image for image in images]
    batch = pixel_batch(array)
    return batch if batch.dtype == np.uint8 else list(batch)


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        with io.FileIO(path) as file:
            return file.readall()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise UnreadableImageError(f"cannot read the file: {reason}") from None


def _contents(file: Any) -> bytes:
    """From its start if it can seek, so that a buffer which was just written to will do."""
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        raise InvalidInputError('a file must be open, and binary: use open(path, "rb")')
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    return bytes(file.read())


def _deep_file(samples: NDArray[Any]) -> bytes:
    """Counts travel unscaled, as only the model knows their depth. Too many for one message are
    averaged over 2 x 2 pixels, as framing would do to them anyway."""
    if samples.itemsize > 4:
        samples = samples.astype(np.float32 if samples.dtype.kind == "f" else np.int32)
    while samples.nbytes > MAX_MESSAGE_BYTES * 0.99:
        height, width = (side // 2 * 2 for side in samples.shape[:2])
        corners = (samples[row:height:2, column:width:2] for row in (0, 1) for column in (0, 1))
        samples = np.asarray(sum(corner / np.float32(4) for corner in corners), samples.dtype)
    return npy_file(samples)
