"""Frames a whole data set, naming each image that cannot be read."""

import numpy as np

from limner.arrays import Indices, Pixels
from limner.images.framing import Framing
from limner.images.preparing import Prepared, prepare
from limner_exporter.datasets import Dataset
from limner_exporter.progress import log, stage
from limner_exporter.threads import in_threads

_CHUNK = 256


def frame_dataset(dataset: Dataset, framing: Framing) -> tuple[Pixels, Indices]:
    """The readable images, framed, and their rows in the data set."""
    framed, rows = np.empty((len(dataset), *framing.shape), np.uint8), np.arange(len(dataset))
    starts, count = range(0, len(dataset), _CHUNK), 0

    def frame(start: int) -> Prepared:
        return prepare(dataset.images[start : start + _CHUNK], framing)

    chunks = stage("Framing the images", in_threads(frame, starts), len(starts))
    for start, (images, errors) in zip(starts, chunks, strict=True):
        framed[count : count + len(images)] = images
        count += len(images)
        for position, error in errors.items():
            log.warning("Skipped %s: %s", dataset.image_name(start + position), error)
            rows[start + position] = -1
    return framed[:count], rows[rows >= 0]
