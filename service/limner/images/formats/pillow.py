"""The files that Pillow decodes as they come."""

import importlib
import io
import struct
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from limner.errors import UnreadableImageError
from limner.images.flattening import DEEP_MODES, STRIP_PIXELS, Raster, turn_of
from limner.images.formats import Opened
from limner.images.pixels import check_shape

# Bytes and nanoseconds for each pixel, measured. These decoders hold several copies of a picture.
_WEBP = 15, 30
_AVIF = 16, 30
_PYTHON_DECODER = 12, 1000  # Pillow reads text PNM and run-length BMP in Python
_NANOSECONDS = 6  # for each sample of any other file

_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 4, 6: 4}  # by colour type
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B" if np.little_endian else "16L"}


def open_with(plugin: str, data: bytes) -> ImageFile.ImageFile:
    """As `Image.open`, but under our limits on size and not Pillow's, which are global."""
    image: ImageFile.ImageFile = _reader(plugin)(io.BytesIO(data))
    check_shape(image.height, image.width, UnreadableImageError)
    return image


def open_png(data: bytes) -> Opened:
    """Pillow is not asked yet, as it fills a whole canvas on opening an animation."""
    name, width, height, depth, colour_type = struct.unpack_from(">4sIIBB", data, 12)
    if name != b"IHDR" or colour_type not in _PNG_CHANNELS:
        raise UnreadableImageError("the PNG's header is damaged")
    check_shape(height, width, UnreadableImageError)
    channels, pixels_start = _PNG_CHANNELS[colour_type], data.find(b"IDAT")
    is_deep = depth == 16 and colour_type != 4  # Pillow keeps one byte of grey with alpha
    held = (4 if channels > 1 else 1 + is_deep) * (1 + (b"acTL" in data[:pixels_start]))
    held += 2 * channels * (is_deep and channels > 1)
    work = _NANOSECONDS * channels * (4 if is_deep else 1)

    def read() -> Raster:
        image = open_with("Png", data)
        if image.size != (width, height):
            raise UnreadableImageError("the PNG has two headers")
        return read_whole("Png", data, image) if is_deep else Raster.of(image)

    return Opened("PNG", (width, height), held, work, read, is_deep)


def open_webp(data: bytes) -> Opened:
    image: Any = open_with("WebP", data)

    def read() -> Raster:
        """Loading the image would add a fourth copy to the decoder's two and its result."""
        frame, _ = image._decoder.get_next()
        samples = np.ndarray((image.height, image.width, 4), np.uint8, frame)
        return Raster(samples[..., : len(image.mode)], turn_of(image))

    return Opened("WebP", image.size, *_WEBP, read)


def open_avif(data: bytes) -> Opened:
    return _opened("AVIF", open_with("Avif", data), *_AVIF)


def open_gif(data: bytes) -> Opened:
    return _opened("GIF", open_with("Gif", data), 2, 2 * _NANOSECONDS)


def open_bmp(data: bytes) -> Opened:
    return _uncompressed("BMP", open_with("Bmp", data))


def open_pnm(data: bytes) -> Opened:
    image = open_with("Ppm", data)
    codec, _, offset, options = image.tile[0]
    if (codec, options) != ("ppm", ("RGB", 65535)):
        return _uncompressed("PNM", image)
    samples = np.ndarray((image.height, image.width, 3), ">u2", data, offset)
    return Opened("PNM", image.size, 1, 3 * _NANOSECONDS, lambda: Raster(samples), True)


def has_deep_colour(image: Image.Image) -> bool:
    """Whether loading would drop the low byte of each sample."""
    tiles = getattr(image, "tile", None)
    if not tiles or image.format not in ("PNG", "TIFF"):
        return False
    colours, _, depth = _raw_mode(tiles[0]).partition(";")
    return colours in ("RGB", "RGBA", "RGBX") and depth in _OTHER_BYTE


def read_whole(plugin: str, data: bytes, image: ImageFile.ImageFile) -> Raster:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 10 bits four grey levels.
    Told the opposite byte order, it keeps the low one."""
    if not has_deep_colour(image):
        return Raster.of(image)
    _, turn, transparent = Raster.of(image)
    samples = np.zeros((image.height, image.width, len(image.getbands())), np.uint16)
    _shift_in(image, samples)
    image.close()
    image = open_with(plugin, data)
    image.tile = [_in_other_order(tile) for tile in image.tile]
    _shift_in(image, samples)
    return Raster(samples, turn, transparent)


def bytes_a_pixel(image: Image.Image) -> int:
    """As Pillow holds it."""
    return 1 if image.mode in ("1", "L", "P") else 2 if image.mode.startswith("I;16") else 4


@cache
def _reader(plugin: str) -> Any:
    return getattr(importlib.import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")


def _uncompressed(kind: str, image: ImageFile.ImageFile) -> Opened:
    if image.tile[0].codec_name != "raw":
        return _opened(kind, image, *_PYTHON_DECODER)
    return _opened(kind, image, bytes_a_pixel(image), _NANOSECONDS)


def _opened(kind: str, image: Image.Image, held: float, nanoseconds: float) -> Opened:
    is_deep = image.mode in DEEP_MODES
    return Opened(kind, image.size, held, nanoseconds, partial(Raster.of, image), is_deep)


def _raw_mode(tile: Any) -> str:
    return str(tile.args if isinstance(tile.args, str) else tile.args[0])


def _in_other_order(tile: Any) -> Any:
    colours, _, depth = _raw_mode(tile).partition(";")
    swapped = f"{colours};{_OTHER_BYTE[depth]}"
    return tile._replace(args=swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:]))


def _shift_in(image: Image.Image, samples: np.ndarray) -> None:
    image.load()
    step = max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, step):
        rows = samples[top : top + step]
        rows <<= 8
        rows |= np.asarray(image.crop((0, top, image.width, top + len(rows))))
