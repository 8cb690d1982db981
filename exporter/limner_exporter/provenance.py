"""Which images a model was built from, by digest and never by name.

A digest is the first 8 bytes of a SHA-256: of a file's bytes, or of an image's 8-bit pixels. A
model records each training image's, and that of its frame, which survives a lossless conversion.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Indices, Pixels
from limner.errors import UnreadableImageError
from limner.images.framing import Framing
from limner.images.preparing import prepare_one
from limner.images.sources import ImageSource, file_or_pixels
from limner.model.file import EXEMPLARS_KEY, TRAINING_KEY, ModelFile
from limner_exporter.datasets import Dataset
from limner_exporter.errors import DataError
from limner_exporter.progress import log, stage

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


class _FoundPictures(Mapping[int, Pixels]):
    """Framed when asked for, as thousands of photos' frames would take gigabytes."""

    def __init__(self, images: dict[int, ImageSource], framing: Framing) -> None:
        self._images, self._framing = images, framing

    def __len__(self) -> int:
        return len(self._images)

    def __iter__(self) -> Iterator[int]:
        return iter(self._images)

    def __getitem__(self, prototype: int) -> Pixels:
        try:
            return prepare_one(self._images[prototype], self._framing)
        except UnreadableImageError:  # moved or changed since it was found
            raise KeyError(prototype) from None


def find_pictures(file: ModelFile, dataset: Dataset) -> Mapping[int, Pixels]:
    """Each prototype's framed picture, as far as the data set holds them."""
    wanted, framing = _attached(file, EXEMPLARS_KEY).reshape(-1, 2).tolist(), file.card.framing
    if not wanted:
        raise DataError(f"{file.name} has no record of its training images; export it again")
    rows = {digest: row for row, digest in enumerate(digests_of(dataset.images).tolist())}
    if any(source not in rows for source, _ in wanted):  # a converted file is known by its frame
        for row, image in enumerate(stage("Framing the images", dataset.images, len(dataset))):
            with suppress(UnreadableImageError):
                rows[digests_of([prepare_one(image, framing)]).item()] = row
    found = {
        prototype: dataset.images[place]
        for prototype, (source, frame) in enumerate(wanted)
        if (place := rows.get(source, rows.get(frame))) is not None
    }
    if not found:
        raise DataError(f"this data holds none of the pictures that {file.name} was built from")
    if len(found) < len(wanted):
        log.warning("The data lacks the pictures of %d prototypes", len(wanted) - len(found))
    return _FoundPictures(found, framing)


def _attached(file: ModelFile, key: str) -> Digests:
    return np.frombuffer(file.attachment(key), DIGEST).astype(np.uint64)
