"""Turns a decoded picture of any depth and mode into what a viewer shows: upright, opaque, 8-bit.

It goes a strip at a time and shrinks each, so that no second copy of a large picture is ever held.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from limner.arrays import Pixels
from limner.images.levels import JUDGED_SIDE, Extent, eight_bit

STRIP_PIXELS = 2**19
DEEP_MODES = {"I", "I;16", "I;16B", "I;16L", "F"}
UPRIGHT = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_HOLDS_ORIENTATION = {"exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif"}


class Raster(NamedTuple):
    """A picture as its decoder left it."""

    content: Image.Image | NDArray[Any]  # an array has its channels last
    turn: Image.Transpose | None = None
    transparent: object = None  # the colour that stands for no colour, in a deep picture

    @classmethod
    def of(cls, image: Image.Image) -> "Raster":
        image.load()
        return cls(image, turn_of(image), image.info.get("transparency"))

    @property
    def size(self) -> tuple[int, int]:
        content = self.content
        return content.size if isinstance(content, Image.Image) else content.shape[1::-1]

    @property
    def is_deep(self) -> bool:
        content = self.content
        if isinstance(content, Image.Image):
            return content.mode in DEEP_MODES
        return bool(content.dtype != np.uint8)

    def extents(self) -> tuple[Extent, Extent | None]:
        """Of a deep picture's colours, and of its alpha channel if it has one."""
        content = self.content
        if isinstance(content, Image.Image):
            width, height = (min(side, 2 * JUDGED_SIDE - 1) for side in content.size)
            content = np.asarray(content.resize((width, height), Image.Resampling.NEAREST))
        if content.shape[2:] in ((2,), (4,)):
            return Extent.of(content[..., :-1]), Extent.of(content[..., -1])
        return Extent.of(content), None


def flatten(raster: Raster, bits: int = 8, grey: bool = False, factor: int = 1) -> Pixels:
    """[H, W] or, unless `grey`, [H, W, 3]; `factor` times smaller. See `Framing` for `bits`."""
    content, turn, transparent = raster
    if factor == 1 and turn is None and transparent is None and _is_plain(content, grey):
        pixels = np.asarray(content)
        if pixels.dtype == np.uint8:
            return pixels
        return eight_bit(pixels, *Extent.of(pixels).levels(bits))
    backdrop = _backdrop(raster, bits) if _has_alpha(raster) else None
    parts = []
    for strip in _strips(raster, bits, factor):
        opaque = _opaque(strip, backdrop, grey)
        parts.append(np.asarray(opaque.reduce(factor) if factor > 1 else opaque))
    whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return whole if turn is None else np.asarray(Image.fromarray(whole).transpose(turn))


def turn_of(image: Image.Image) -> Image.Transpose | None:
    if image.format in ("JPEG", "PNG") and not image.info.keys() & _HOLDS_ORIENTATION:
        return None  # the commonest case, for which Pillow's search is slow
    try:
        return UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # a damaged EXIF block leaves the pixels usable
        return None


def _is_plain(content: Image.Image | NDArray[Any], grey: bool) -> bool:
    """Whether it has the channels that are wanted, and needs no strips."""
    if isinstance(content, Image.Image):
        return content.mode == "L" or (content.mode == "RGB" and not grey)
    is_light = content.dtype == np.uint8 or content.size <= STRIP_PIXELS
    return is_light and (content.ndim == 2 or (content.shape[2] == 3 and not grey))


def _strips(raster: Raster, bits: int, factor: int = 1) -> Iterator[Image.Image]:
    """Of 8 bits a sample. Each but the last is a multiple of `factor` high."""
    content, (width, height) = raster.content, raster.size
    extents = raster.extents() if raster.is_deep else None
    step = factor * max(1, STRIP_PIXELS // (width * factor))
    for top in range(0, height, step):
        if isinstance(content, Image.Image):
            box = 0, top, width, min(height, top + step)
            strip: Image.Image | NDArray[Any] = content if step >= height else content.crop(box)
        else:
            strip = content[top : top + step]
        if extents:
            strip = _shallow(np.asarray(strip), *extents, bits, raster.transparent)
        yield strip if isinstance(strip, Image.Image) else Image.fromarray(strip)


def _shallow(
    samples: NDArray[Any], colours: Extent, alpha: Extent | None, bits: int, transparent: object
) -> Pixels:
    pixels = eight_bit(samples, *colours.levels(bits))
    if alpha:
        pixels[..., -1] = eight_bit(samples[..., -1], 0, alpha.white(8))
    elif transparent is not None:
        is_visible = np.atleast_3d(samples != transparent).any(axis=2)
        return np.dstack([pixels, is_visible * np.uint8(255)])
    return pixels


def _has_alpha(raster: Raster) -> bool:
    if isinstance(raster.content, Image.Image):
        return raster.content.has_transparency_data
    return raster.content.shape[2:] in ((2,), (4,)) or raster.transparent is not None


def _backdrop(raster: Raster, bits: int) -> str:
    """White or black, whichever leaves the visible part the more contrast."""
    visible = np.zeros(256, np.int64)
    for strip in map(_with_alpha, _strips(raster, bits)):
        visible += strip.convert("L").histogram(mask=strip.getchannel("A"))
    return "black" if visible @ np.arange(256) > 127.5 * visible.sum() else "white"


def _opaque(strip: Image.Image, backdrop: str | None, grey: bool) -> Image.Image:
    if backdrop:
        layer = _with_alpha(strip)
        strip = Image.new(layer.mode[:-1], layer.size, backdrop)
        strip.paste(layer, mask=layer)
    elif strip.mode not in ("L", "RGB"):
        strip = strip.convert("L" if strip.mode == "1" else "RGB")
    return strip.convert("L") if grey and strip.mode != "L" else strip


def _with_alpha(strip: Image.Image) -> Image.Image:
    mode = "LA" if strip.mode in ("1", "L", "LA") else "RGBA"
    return strip if strip.mode == mode else strip.convert(mode)
