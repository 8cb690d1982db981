"""Turns arrays and Pillow images of any depth and mode into opaque 8-bit pictures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from limner.arrays import Pixels
from limner.errors import InvalidInputError, UnreadableImageError
from limner.limits import MAX_PIXELS

_DEEP_MODES = {"I", "I;16", "I;16B", "I;16L", "F"}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise UnreadableImageError(
            f"the image is {width} x {height} pixels; "
            f"it must have from 1 pixel to {MAX_PIXELS // 10**6} megapixels"
        )


def eight_bit(samples: NDArray[Any]) -> Pixels:
    """Accepts booleans, integers in 0..255, uint16, and floats in 0..1 or 0..255."""
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype.kind not in "buif":
        raise InvalidInputError(f"an image must hold numbers, not {samples.dtype}")
    low, high = samples.min(initial=0), samples.max(initial=0)
    if samples.dtype.kind in "bf" and high <= 1:
        white = 1
    elif samples.dtype.kind == "u" and samples.dtype.itemsize == 2 and high > 255:
        white = 65535
    else:
        white = 255
    if not 0 <= low <= high <= white:
        raise InvalidInputError(
            f"pixel values run from {low:g} to {high:g}; scale them to 0..1 or 0..255"
        )
    scaled = np.multiply(samples, 255 / white, dtype=np.float32)
    pixels: Pixels = np.rint(scaled, out=scaled).astype(np.uint8)
    return pixels


def pixel_batch(images: NDArray[Any]) -> Pixels:
    """Checks an array of images; gives uint8 [N, H, W], or [N, H, W, C] with 2 to 4 channels."""
    if images.ndim not in (3, 4) or (images.ndim == 4 and not 1 <= images.shape[3] <= 4):
        raise InvalidInputError(
            "an image must be shaped [height, width] or [height, width, 1 to 4 channels], "
            f"not {list(images.shape[1:])}; a batch has images along one more, first, axis"
        )
    if not 0 < images.shape[1] * images.shape[2] <= MAX_PIXELS:
        raise InvalidInputError(
            f"an image must have from 1 pixel to {MAX_PIXELS // 10**6} megapixels, "
            f"not {images.shape[2]} x {images.shape[1]}"
        )
    return eight_bit(images[..., 0] if images.shape[3:] == (1,) else images)


def flatten(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it: upright, opaque, and in mode L or RGB."""
    image.load()
    turn = _turn(image)
    if image.mode in _DEEP_MODES:
        image = _from_deep(image)
    if image.has_transparency_data:
        image = _on_backdrop(image)
    elif image.mode not in ("L", "RGB"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    return image if turn is None else image.transpose(turn)


def _turn(image: Image.Image) -> Image.Transpose | None:
    if image.format == "JPEG" and not image.info.keys() & {"exif", "xmp"}:
        return None  # the commonest case, for which Pillow's search is slow
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # a damaged EXIF block leaves the pixels usable
        return None


def _from_deep(image: Image.Image) -> Image.Image:
    samples = np.asarray(image)
    if image.mode == "I" and 0 <= samples.min() <= samples.max() <= 65535:
        samples = samples.astype(np.uint16)  # how Pillow opens 16-bit PNM
    grey = eight_bit(samples)
    if "transparency" in image.info:
        grey = np.dstack([grey, eight_bit(samples != image.info["transparency"])])
    return Image.fromarray(grey)


def _on_backdrop(image: Image.Image) -> Image.Image:
    """Composites on white or black, whichever leaves the visible part the more contrast."""
    image = image.convert("LA" if image.mode in ("1", "L", "LA") else "RGBA")
    alpha = image.getchannel("A")
    visible = image.convert("L").histogram(mask=alpha)
    is_light = sum(level * count for level, count in enumerate(visible)) > 127.5 * sum(visible)
    backdrop = Image.new(image.mode[:-1], image.size, "black" if is_light else "white")
    backdrop.paste(image, mask=alpha)
    return backdrop
