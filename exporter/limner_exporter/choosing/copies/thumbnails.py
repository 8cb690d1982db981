"""Reads images as the small, square thumbnails in which copies are sought."""

import contextlib
import hashlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Floats, Indices, Pixels
from limner.errors import UnreadableImageError
from limner.images.depth import find_bits
from limner.images.framing import Framing
from limner.images.levels import LUMA
from limner.images.preparing import read_picture
from limner.images.resizing import resizing_matrix
from limner.images.sources import ImageSource
from limner_exporter.progress import stage
from limner_exporter.threads import in_threads

Images = Sequence[ImageSource] | Pixels

SIDE = 32
_CHUNK = 256


class Thumbnails(NamedTuple):
    grey: Pixels  # [N, SIDE, SIDE]
    aspects: Floats  # the picture's width over its height
    tints: Floats  # [N, 3]: the shares of red, green and blue, which brightening leaves alone
    keys: NDArray[np.uint64]  # equal for equal pictures, and 0 for unreadable ones

    @classmethod
    def read(cls, *batches: Images) -> "Thumbnails":
        """The batches' images, end to end."""
        read, done = cls._blank(sum(map(len, batches))), 0
        for images in batches:
            framing = Framing("scene", SIDE, SIDE, colour=True, bits=find_bits(images), quick=True)
            starts = range(0, len(images), _CHUNK)
            chunks = [images[start : start + _CHUNK] for start in starts]
            parts = in_threads(partial(_shrink, framing=framing), chunks)
            for part in stage("Reading the images", parts, len(chunks)):
                rows = slice(done, done := done + len(part.keys))
                read.grey[rows], read.aspects[rows], read.tints[rows], read.keys[rows] = part
        return read

    @classmethod
    def _blank(cls, count: int) -> "Thumbnails":
        return cls(
            np.zeros((count, SIDE, SIDE), np.uint8),
            np.ones(count, np.float32),
            np.zeros((count, 3), np.float32),
            np.zeros(count, np.uint64),
        )

    def originals(self) -> Indices:
        """For each image, the first that is the very same picture. An unreadable one is its own."""
        _, firsts, places = np.unique(self.keys, return_index=True, return_inverse=True)
        return np.where(self.keys == 0, np.arange(len(places)), firsts[places])


def _shrink(images: Images, framing: Framing) -> Thumbnails:
    if isinstance(images, np.ndarray) and _is_small_and_opaque(images):
        planes, aspects = _resized(images), np.full(len(images), images.shape[2] / images.shape[1])
    else:
        planes, aspects = _framed(images, framing)
    means = planes.mean(axis=(2, 3), dtype=np.float32) + np.ones(3, np.float32)
    is_grey = planes.shape[1] == 1
    grey = planes[:, 0] if is_grey else np.rint(np.einsum("ncij,c->nij", planes, LUMA))
    digests = b"".join(hashlib.sha256(picture.tobytes()).digest()[:8] for picture in planes)
    return Thumbnails(
        grey.astype(np.uint8),
        np.where(aspects > 0, aspects, 1).astype(np.float32),
        means / means.sum(axis=1, keepdims=True),
        np.frombuffer(digests, np.uint64) * (aspects > 0),
    )


def _is_small_and_opaque(images: Pixels) -> bool:
    return max(images.shape[1:3]) <= 2 * SIDE and images.shape[3:] in ((), (3,))


def _resized(images: Pixels) -> Pixels:
    """[N, channel, SIDE, SIDE]. Two matrix products are ten times as quick as a call an image."""
    planes = np.moveaxis(images.reshape(*images.shape[:3], -1), 3, 1).astype(np.float32)
    down, across = (resizing_matrix(length, SIDE) for length in images.shape[1:3])
    resized: Pixels = np.rint(down @ planes @ across.T).clip(0, 255).astype(np.uint8)
    return resized


def _framed(images: Images, framing: Framing) -> tuple[Pixels, Floats]:
    """Also gives the aspects, with 0 for an unreadable image."""
    framed = np.zeros((len(images), *framing.shape), np.uint8)
    aspects = np.zeros(len(images), np.float32)
    for row, image in enumerate(images):
        with contextlib.suppress(UnreadableImageError):  # named when the features are made
            picture = read_picture(image, framing)
            framed[row] = framing.frame(np.asarray(picture))
            aspects[row] = picture.width / picture.height
    return np.moveaxis(framed, 3, 1), aspects
