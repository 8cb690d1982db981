"""Which images a model was built from, by digest and never by name.

A digest is the first 8 bytes of a SHA-256: of a file's bytes, or of an image's 8-bit pixels. A
model records each training image's, and that of its frame, which survives a lossless conversion.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Indices, Pixels
from limner.errors import UnreadableImageError
from limner.images.sources import ImageSource, file_or_pixels
from limner.model.file import EXEMPLARS_KEY, TRAINING_KEY, ModelFile
from limner_exporter.datasets import Dataset
from limner_exporter.errors import DataError
from limner_exporter.loading import frame_dataset
from limner_exporter.progress import log

DIGEST = np.dtype(">u8")

Digests = NDArray[np.uint64]


def digests_of(images: Iterable[ImageSource] | Pixels) -> Digests:
    """An unreadable image has the digest of no bytes."""
    return np.frombuffer(b"".join(map(_digest, images)), DIGEST).astype(np.uint64)


def _digest(image: ImageSource) -> bytes:
    try:
        content = file_or_pixels(image)
    except UnreadableImageError:
        content = b""
    data = content if isinstance(content, bytes) else content.tobytes()
    return hashlib.sha256(data).digest()[: DIGEST.itemsize]


def attachments(sources: Digests, frames: Digests, exemplars: Indices) -> dict[str, bytes]:
    """Sorted, so that they say nothing of the files' order or classes."""
    pairs = np.column_stack([sources[exemplars], frames[exemplars]])
    return {
        TRAINING_KEY: np.union1d(sources, frames).astype(DIGEST).tobytes(),
        EXEMPLARS_KEY: pairs.astype(DIGEST).tobytes(),
    }


@dataclass(frozen=True)
class TrainingImages:
    digests: Digests  # ascending

    @classmethod
    def of(cls, file: ModelFile) -> "TrainingImages | None":
        """None for a file of format 1, which has no record."""
        digests = _attached(file, TRAINING_KEY)
        return cls(digests) if len(digests) else None

    def hold(self, images: Sequence[ImageSource] | Pixels, framed: Pixels) -> NDArray[np.bool_]:
        """Whether each of these readable images is one of them."""
        wanted = np.stack([digests_of(images), digests_of(framed)])
        places = np.searchsorted(self.digests, wanted).clip(max=len(self.digests) - 1)
        return np.asarray((self.digests[places] == wanted).any(axis=0))


def find_pictures(file: ModelFile, dataset: Dataset) -> dict[int, Pixels]:
    """Each prototype's framed picture, as far as the data set holds them."""
    wanted = _attached(file, EXEMPLARS_KEY).reshape(-1, 2)
    if not len(wanted):
        raise DataError(f"{file.name} has no record of its training images; export it again")
    sources = digests_of(dataset.images)
    if np.isin(wanted[:, 0], sources).all():  # then only those files need decoding
        rows = np.flatnonzero(np.isin(sources, wanted[:, 0]))
        dataset, sources = dataset.take(rows), sources[rows]
    framed, readable = frame_dataset(dataset, file.card.framing)
    places = {
        digest: place
        for digests in (digests_of(framed), sources[readable])
        for place, digest in enumerate(digests.tolist())
    }
    found = {
        prototype: framed[place]
        for prototype, (source, frame) in enumerate(wanted.tolist())
        if (place := places.get(source, places.get(frame))) is not None
    }
    if not found:
        raise DataError(f"this data holds none of the pictures that {file.name} was built from")
    if len(found) < len(wanted):
        log.warning("The data lacks the pictures of %d prototypes", len(wanted) - len(found))
    return found


def _attached(file: ModelFile, key: str) -> Digests:
    return np.frombuffer(file.attachment(key), DIGEST).astype(np.uint64)
