"""TIFF. Pillow has more decompressors, and tifffile more kinds of sample."""

import io
import lzma
import math
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PIL.ExifTags import Base as Tag

from limner.errors import UnreadableImageError
from limner.images.costs import MAX_MEMORY
from limner.images.flattening import DEEP_MODES, UPRIGHT, Raster
from limner.images.formats import Opened
from limner.images.formats.pillow import bytes_a_pixel, has_deep_colour, open_with, read_whole
from limner.images.pixels import check_shape

_NANOSECONDS = 4  # for each byte of samples
_STRIP_NANOSECONDS = 30_000  # tifffile reads each in Python
_RAW, _FLOAT_PREDICTOR, _CMYK = 1, 3, 5
_INFLATERS: dict[int, Callable[[], Any]] = {
    8: zlib.decompressobj,
    32946: zlib.decompressobj,
    34925: lzma.LZMADecompressor,
}
_STRIP_COPIES = 3  # that tifffile holds as it inflates one


def open_tiff(data: bytes) -> Opened:
    try:
        image: Any = open_with("Tiff", data)
    except SyntaxError:  # how Pillow turns down a kind of sample
        return _with_tifffile(data)
    tags = image.tag_v2
    is_unusual = image.mode in ("F", "I") or (
        image.mode in ("RGB", "RGBA") and tags[Tag.BitsPerSample][0] > 8
    )
    if is_unusual and _is_inflatable(tags.get(Tag.Compression, _RAW), tags.get(Tag.Predictor, 1)):
        return _with_tifffile(data)
    return _with_pillow(data, image)


def _with_pillow(data: bytes, image: Any) -> Opened:
    tags, is_twice = image.tag_v2, has_deep_colour(image)
    stored = math.ceil(sum(tags.get(Tag.BitsPerSample, (1,))) / 8)
    rows = min(tags.get(Tag.RowsPerStrip, image.height), image.height)
    strip = abs(tags.get(Tag.TileWidth, image.width) * tags.get(Tag.TileLength, rows))
    is_turned = tags.get(Tag.Orientation, 1) != 1  # Pillow turns it, in a copy
    held = bytes_a_pixel(image) * (1 + is_turned) + stored * is_twice
    work, read = _NANOSECONDS * stored * (1 + is_twice), partial(read_whole, "Tiff", data, image)
    file = Opened("TIFF", image.size, held, work, read, is_twice or image.mode in DEEP_MODES)
    return _with_strip(file, image.use_load_libtiff * strip * max(stored, bytes_a_pixel(image)))


def _with_tifffile(data: bytes) -> Opened:
    import tifffile

    page: Any = tifffile.TiffFile(io.BytesIO(data)).pages.first
    height, width, channels = page.imagelength, page.imagewidth, page.samplesperpixel
    check_shape(height, width, UnreadableImageError)
    if channels > 4 or page.imagedepth > 1 or page.dtype.kind not in "uif":
        raise UnreadableImageError(
            f"the TIFF holds {page.dtype} shaped {list(page.shape)}; save 1 to 4 channels"
        )
    if page.photometric == _CMYK or not _is_inflatable(page.compression, page.predictor):
        raise UnreadableImageError(
            f"a TIFF of {channels} x {page.dtype} must be grey or RGB, and either uncompressed, "
            "or deflated with no floating-point predictor"
        )
    kept = np.dtype(np.float32) if page.dtype.itemsize > 4 else page.dtype
    strip = math.prod(page.chunks) * page.dtype.itemsize
    held, work = channels * kept.itemsize, _NANOSECONDS * channels * page.dtype.itemsize
    read = partial(_read_page, data, page, kept, strip)
    work += _STRIP_NANOSECONDS * math.prod(page.chunked) / (height * width)
    file = Opened("TIFF", (width, height), held, work, read, kept != np.uint8)
    return _with_strip(file, strip * (1 if page.compression == _RAW else _STRIP_COPIES))


def _read_page(data: bytes, page: Any, kept: np.dtype[Any], strip_bytes: int) -> Raster:
    samples = np.zeros((page.imagelength, page.imagewidth, page.samplesperpixel), kept)
    count = math.prod(page.chunked)
    for index, start, size in zip(range(count), page.dataoffsets, page.databytecounts, strict=True):
        packed = data[start : start + size]
        if packed and page.compression != _RAW:
            _check_inflation(packed, page.compression, strip_bytes)
        strip, (plane, _, top, left, _), _ = page.decode(packed if size else None, index)
        if strip is not None:
            _, rows, columns, channels = strip.shape
            place = samples[top : top + rows, left : left + columns, plane : plane + channels]
            with np.errstate(over="ignore"):
                place[...] = strip[0, : place.shape[0], : place.shape[1]]
    turn = UPRIGHT.get(page.tags.valueof(Tag.Orientation))
    return Raster(samples[..., 0] if page.samplesperpixel == 1 else samples, turn)


def _is_inflatable(compression: int, predictor: int) -> bool:
    return (compression == _RAW or compression in _INFLATERS) and predictor < _FLOAT_PREDICTOR


def _check_inflation(packed: bytes, compression: int, most_bytes: int) -> None:
    """tifffile would inflate a strip without bound."""
    inflater = _INFLATERS[compression]()
    inflater.decompress(packed, most_bytes + 1)
    if not inflater.eof or inflater.unused_data.strip(b"\0"):
        raise UnreadableImageError("a strip of the TIFF is cut short, or larger than it declares")


def _with_strip(file: Opened, strip_bytes: int) -> Opened:
    pixels = file.size[0] * file.size[1]
    if pixels * file.held > MAX_MEMORY:
        return file  # to be refused for its size
    if pixels * file.held + strip_bytes > MAX_MEMORY:
        raise UnreadableImageError(
            f"the TIFF and a strip of it take over {MAX_MEMORY // 2**20} MiB to decode; "
            "save it in smaller strips or tiles"
        )
    return file._replace(held=file.held + strip_bytes / pixels)
