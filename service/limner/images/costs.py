"""What decoding and framing an image will take, told before any pixel is read."""

from typing import NamedTuple

from limner.arrays import Pixels
from limner.errors import UnreadableImageError
from limner.images.flattening import STRIP_PIXELS
from limner.images.formats import Opened
from limner.images.framing import Framing

# The largest progressive JPEG fits, and a worker of 1 GiB has room left for small calls.
MAX_MEMORY = 640 * 2**20

_STRIP_BYTES = 36  # a pixel, in all the forms that flattening gives it
_FRAMING_BYTES = 10  # a pixel of the reduced picture
_FLATTENING_SECONDS = 2e-9  # a sample
_LEAST_SECONDS = 50e-6


class Cost(NamedTuple):
    memory: int  # bytes at the peak, beyond the file itself
    seconds: float  # of one core; rough


def file_cost(file: Opened, framing: Framing) -> Cost:
    """Refuses a file whose decoder would pass MAX_MEMORY."""
    pixels, most_pixels = file.size[0] * file.size[1], MAX_MEMORY / file.held
    if pixels > most_pixels:
        raise UnreadableImageError(
            f"the image has {pixels / 1e6:.0f} megapixels, and the limit for this kind of "
            f"{file.kind} is {most_pixels // 1e6:.0f} megapixels; make it smaller"
        )
    memory = int(pixels * file.held) + _framing_bytes(file.size, framing)
    return Cost(min(memory, MAX_MEMORY), _LEAST_SECONDS + pixels * file.nanoseconds * 1e-9)


def pixels_cost(images: Pixels, framing: Framing) -> Cost:
    """Of framing a `pixel_batch`, an image at a time. The frames themselves are not counted."""
    count, height, width = images.shape[:3]
    if images.shape[1:] == framing.shape:
        return Cost(0, 0)
    seconds = count * _LEAST_SECONDS + images.size * _FLATTENING_SECONDS
    return Cost(_framing_bytes((width, height), framing), seconds)


def _framing_bytes(size: tuple[int, int], framing: Framing) -> int:
    pixels = size[0] * size[1]
    reduced = pixels // framing.reduction(size) ** 2
    return _STRIP_BYTES * min(pixels, STRIP_PIXELS) + _FRAMING_BYTES * reduced
