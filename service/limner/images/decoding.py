"""Reads encoded images, in a fixed list of formats."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import pillow_heif
from PIL import Image, UnidentifiedImageError

from limner.errors import UnreadableImageError
from limner.images.framing import Framing
from limner.images.pixels import check_size, flatten
from limner.limits import MAX_PIXELS

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "PPM", "TIFF", "AVIF", "HEIF")
FORMAT_NAMES = "PNG, JPEG, WebP, AVIF, HEIC, TIFF, BMP, GIF or PNM"

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow would warn of images that are within our limit
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def decode(image: Image.Image) -> Image.Image:
    """Reads the pixels of an opened image, as mode L or RGB."""
    with _decoder_errors():
        return flatten(image)


def open_header(data: bytes, framing: Framing) -> Image.Image:
    """Reads no pixels. A large JPEG is set to decode at the smallest scale that `framing` needs."""
    with _decoder_errors():
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        check_size(*image.size)
        if (factor := framing.reduction(image.size)) > 1:
            image.draft(framing.pillow_mode, (image.width // factor, image.height // factor))
    return image


@contextmanager
def _decoder_errors() -> Iterator[None]:
    """Decoders raise almost any exception on a damaged file. This turns them all into one."""
    try:
        yield
    except UnreadableImageError:
        raise
    except UnidentifiedImageError:
        raise UnreadableImageError(f"not a {FORMAT_NAMES} image") from None
    except Image.DecompressionBombError:
        raise UnreadableImageError(
            f"the image has more than {MAX_PIXELS // 10**6} megapixels"
        ) from None
    except Exception as error:
        raise UnreadableImageError(f"the image cannot be decoded: {error}".strip()) from None
