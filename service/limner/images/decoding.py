"""Tells a file's format by its first bytes, from a fixed list, and opens it."""

import re
from collections.abc import Callable

from PIL import Image

from limner.errors import InvalidInputError, UnreadableImageError
from limner.images.costs import file_cost
from limner.images.formats import Opened, heif, jpeg, npy, pillow, tiff
from limner.images.framing import Framing
from limner.limits import MAX_PIXELS

FORMAT_NAMES = "PNG, JPEG, WebP, AVIF, HEIC, TIFF, BMP, GIF, PNM or .npy"

_JPEG = b"\xff\xd8\xff"
_FORMATS: dict[str, tuple[bytes, Callable[[bytes], Opened]]] = {  # but JPEG, which needs a framing
    ".png": (rb"\x89PNG\r\n\x1a\n", pillow.open_png),
    ".webp": (rb"RIFF....WEBP", pillow.open_webp),
    ".npy": (rb"\x93NUMPY\x01", npy.open_npy),
    ".tif": (rb"II[*+]\0|MM\0[*+]", tiff.open_tiff),
    ".avif": (rb"....ftyp(?:....){0,8}avi[fs]", pillow.open_avif),
    ".heic": (rb"....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1)", heif.open_heif),
    ".gif": (rb"GIF8[79]a", pillow.open_gif),
    ".bmp": (rb"BM", pillow.open_bmp),
    ".pnm": (rb"P[1-6f]\s", pillow.open_pnm),
}
_SIGNATURES = {suffix: re.compile(start, re.DOTALL) for suffix, (start, _) in _FORMATS.items()}
_USUAL_FRAMING = Framing("scene", 224, 224, colour=True, quick=True)
_HEIC_PIXELS_A_BYTE = 10


def open_file(data: bytes, framing: Framing) -> Opened:
    """Reads no pixels. Call it, and its `read`, within `DecoderErrors`."""
    suffix = suffix_of(data)
    if suffix == ".jpg":
        return jpeg.open_jpeg(data, framing)
    if suffix:
        return _FORMATS[suffix][1](data)
    raise UnreadableImageError(f"not a {FORMAT_NAMES} image")


def decoding_seconds(data: bytes) -> float:
    """A rough cost for a caller that has no model and wants no HEIF library. 0 if unreadable."""
    if suffix_of(data) == ".heic":
        return len(data) * _HEIC_PIXELS_A_BYTE * heif.NANOSECONDS * 1e-9
    try:
        with DecoderErrors():
            return file_cost(open_file(data, _USUAL_FRAMING), _USUAL_FRAMING).seconds
    except UnreadableImageError:
        return 0


def suffix_of(data: bytes) -> str:
    """The usual one for a file of this format, such as ".jpg"; empty if it is of no known one."""
    if data.startswith(_JPEG):
        return ".jpg"
    return next((suffix for suffix, start in _SIGNATURES.items() if start.match(data)), "")


class DecoderErrors:
    """Decoders raise almost any exception on a damaged file. This turns them all into one."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not isinstance(error, Exception) or isinstance(error, UnreadableImageError):
            return
        if isinstance(error, Image.DecompressionBombError):
            message = f"the image has more than {MAX_PIXELS // 10**6} megapixels"
        elif isinstance(error, InvalidInputError):
            message = str(error)
        else:
            message = f"the image cannot be decoded: {error}".strip()
        raise UnreadableImageError(message) from None
