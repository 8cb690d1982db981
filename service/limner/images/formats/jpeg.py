"""JPEG, decoded at the smallest scale that the framing needs."""

from functools import partial
from typing import Any

import simplejpeg

from limner.images.flattening import Raster
from limner.images.formats import Opened
from limner.images.formats.pillow import bytes_a_pixel, open_with
from limner.images.framing import Framing

_SMALL_BYTES, _SMALL_PIXELS = 2**17, 2**19  # up to here, Pillow's header reader takes a large share
_SMALL_HELD = 10  # bytes a pixel, even if it is progressive
_USUAL_SCANS = 16  # in a progressive file
_START_OF_SCAN = b"\xff\xda"
_BYTE_NANOSECONDS = 8  # reading the coefficients, which a smaller scale does not spare
_COEFFICIENT_NANOSECONDS = 0.4  # each scan of a progressive file visits them all again
_PIXEL_NANOSECONDS = 6


def open_jpeg(data: bytes, framing: Framing) -> Opened:
    small = _open_small(data, framing) if len(data) <= _SMALL_BYTES else None
    return small or _open_any(data, framing)


def _open_small(data: bytes, framing: Framing) -> Opened | None:
    """A thumbnail with nothing to turn goes straight to libjpeg-turbo, for the same pixels."""
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):
        return None
    is_plain = colours in ("YCbCr", "Gray") and b"Exif\0" not in data and b"Orientation" not in data
    if not is_plain or height * width > _SMALL_PIXELS or data.count(_START_OF_SCAN) > _USUAL_SCANS:
        return None
    factor = framing.reduction((width, height))
    is_grey = colours == "Gray" or _takes_grey(framing, factor)

    def read() -> Raster:
        try:
            pixels = simplejpeg.decode_jpeg(
                data,
                "GRAY" if is_grey else "RGB",
                min_height=-(-height // factor),
                min_width=-(-width // factor),
                min_factor=factor,
            )
        except ValueError:  # Pillow gets past small flaws, and names the rest
            return _open_any(data, framing).read()
        return Raster(pixels[..., 0] if is_grey else pixels)

    return Opened("JPEG", (width, height), _SMALL_HELD, _PIXEL_NANOSECONDS, read)


def _open_any(data: bytes, framing: Framing) -> Opened:
    image: Any = open_with("Jpeg", data)
    (width, height), factor = image.size, framing.reduction(image.size)
    kept = _coefficients_kept(image, data)
    mode = "L" if _takes_grey(framing, factor) else None
    image.draft(mode, (max(1, width // factor), max(1, height // factor)))
    share = image.width * image.height / (width * height)
    work = share * _PIXEL_NANOSECONDS + len(data) * _BYTE_NANOSECONDS / (width * height)
    if kept:
        work = 3 * work + kept * data.count(_START_OF_SCAN) * _COEFFICIENT_NANOSECONDS
    held = 2 * kept + share * bytes_a_pixel(image)
    kind = "progressive JPEG" if kept else "JPEG"
    return Opened(kind, (width, height), held, work, partial(Raster.of, image))


def _takes_grey(framing: Framing, factor: int) -> bool:
    """The file's own brightness channel differs by a rounding from the grey of its colours."""
    return not framing.colour and (framing.quick or factor > 1)


def _coefficients_kept(image: Any, data: bytes) -> float:
    """For each pixel. A file in several scans is held whole, at any scale, until the last."""
    scan_header = image.fp.tell() - 8 - 2 * image.layers  # if the first scan has every channel
    if not image.info.get("progressive") and data.startswith(_START_OF_SCAN, scan_header):
        return 0
    blocks = [across * down for _, across, down, _ in image.layer]
    return float(sum(blocks) / max(blocks))
