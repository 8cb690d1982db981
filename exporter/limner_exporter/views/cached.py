"""Views for feature maps that are worth caching. Only a few frames are in memory at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from typing import NamedTuple, TypeVar

import numpy as np
import onnxruntime

from limner.arrays import Indices, Pixels
from limner.cpus import available_cpus
from limner.errors import UnreadableImageError
from limner.images.preparing import prepare_one
from limner.images.sources import ImageSource, file_or_pixels
from limner.model.providers import short_name
from limner_exporter.datasets import Dataset
from limner_exporter.features.cache import Cache
from limner_exporter.features.feature_map import Choice, FeatureMap, contrasts_of
from limner_exporter.options import Options
from limner_exporter.progress import log, stage
from limner_exporter.provenance import DIGEST, Digests, digests_of
from limner_exporter.threads import in_threads
from limner_exporter.views.perturbing import turned
from limner_exporter.views.views import Stored

Symmetry = tuple[bool, int]  # whether it is flipped, and then its quarter turns
Images = Sequence[ImageSource] | Pixels
Result = TypeVar("Result")

UPRIGHT: Symmetry = (False, 0)
_IMAGES_A_LOOKUP = 512
_IMAGES_A_JOB = 32


class Measured(NamedTuple):
    values: np.ndarray  # [symmetry, image, measurement], in half precision
    frame_digests: Digests
    errors: dict[int, str]  # the unreadable images, whose values mean nothing


class _Slot(NamedTuple):
    place: int  # among the symmetries
    row: int
    key: bytes


def cached_views(dataset: Dataset, choice: Choice, options: Options, usual_copies: int) -> Stored:
    """Each copy costs a pass of the network, so the only ones are flips and quarter turns."""
    feature_map, symmetries = choice.feature_map, symmetries_of(choice.mirror, choice.rotate)
    symmetries = symmetries if options.rotate else symmetries[: 1 + usual_copies]
    values, frames, errors = Measurer(feature_map, options.provider)(dataset.images, symmetries)
    for row, error in sorted(errors.items()):
        log.warning("Skipped %s: %s", dataset.image_name(row), error)
    readable = np.delete(np.arange(len(dataset)), list(errors))
    values = values[:, readable] if errors else values
    least_contrast = float(contrasts_of(values[0]).min(initial=255))
    copies = len(symmetries) - 1
    return Stored(feature_map, readable, frames[readable], least_contrast, copies, values)


def symmetries_of(mirror: bool, rotate: bool) -> list[Symmetry]:
    """Four at most: where both are wanted, every other turn is also flipped."""
    if rotate:
        return [(mirror and quarters % 2 == 1, quarters) for quarters in range(4)]
    return [UPRIGHT, (True, 0)] if mirror else [UPRIGHT]


class Measurer:
    """Runs a feature map on whatever the cache lacks. A hit needs no decoding."""

    def __init__(self, feature_map: FeatureMap, provider: str) -> None:
        self._framing, self._runner = feature_map.framing, feature_map.runner(provider)
        self._cache = Cache.of_user()
        libraries = version("limner"), version("pillow"), onnxruntime.__version__
        self._salt = repr((self._runner.digest, self._framing, short_name(provider), libraries))
        self._width = self._runner(np.zeros((1, *self._framing.shape), np.uint8)).shape[1]

    def __call__(
        self, images: Images, symmetries: Sequence[Symmetry], purpose: str = "Detecting features"
    ) -> Measured:
        work = _Work(images, symmetries, self._width)
        # All hits come first, so that no new entry pushes out one that is about to be wanted.
        for slots in work.in_parts("Checking the cache", self._slots, _IMAGES_A_LOOKUP):
            found = self._cache.get([slot.key for slot in slots])
            work.fill({slot: found[slot.key] for slot in slots if slot.key in found})
        for entries in work.in_parts(purpose, self._entries, _IMAGES_A_JOB):
            self._cache.put({slot.key: entry for slot, entry in entries.items()})
            work.fill(entries)
        return work.measured

    def _slots(self, work: "_Work", rows: Indices) -> list[_Slot]:
        return [
            _Slot(place, row, self._key(content, symmetry))
            for row, content in work.read(rows, lambda image: _digest(file_or_pixels(image)))
            for place, symmetry in enumerate(work.symmetries)
        ]

    def _entries(self, work: "_Work", rows: Indices) -> dict[_Slot, bytes]:
        """An entry holds the digest of the upright frame, then the measurements."""
        read, entries = dict(work.read(rows, self._framed)), {}
        for place, symmetry in enumerate(work.symmetries):
            if not (wanted := [row for row in read if work.lacks[place, row]]):
                continue
            framed, (is_flipped, quarters) = np.stack([read[row][1] for row in wanted]), symmetry
            views = turned(framed, self._framing, quarters, is_flipped)
            values = self._runner.on_this_thread(views).astype("<f2")
            frames = digests_of(framed).astype(DIGEST)[:, None]
            for row, frame, value in zip(wanted, frames, values, strict=True):
                slot = _Slot(place, row, self._key(read[row][0], symmetry))
                entries[slot] = frame.tobytes() + value.tobytes()
        return entries

    def _key(self, content: bytes, symmetry: Symmetry) -> bytes:
        return hashlib.sha256(f"{self._salt}{symmetry}".encode() + content).digest()

    def _framed(self, image: ImageSource) -> tuple[bytes, Pixels]:
        """The digest is of the very bytes that are decoded: the file may have changed since."""
        content = file_or_pixels(image)
        return _digest(content), prepare_one(content, self._framing)


class _Work:
    """What has been measured so far, and what is lacking."""

    def __init__(self, images: Images, symmetries: Sequence[Symmetry], width: int) -> None:
        self._images, self.symmetries = images, symmetries
        values = np.zeros((len(symmetries), len(images), width), np.float16)
        self.measured = Measured(values, np.zeros(len(images), np.uint64), {})
        self.lacks = np.ones(values.shape[:2], bool)

    def fill(self, entries: dict[_Slot, bytes]) -> None:
        for (place, row, _), entry in entries.items():
            self.measured.frame_digests[row] = np.frombuffer(entry, DIGEST, 1)[0]
            self.measured.values[place, row] = np.frombuffer(entry, "<f2", offset=DIGEST.itemsize)
            self.lacks[place, row] = False

    def read(
        self, rows: Indices, reader: Callable[[ImageSource], Result]
    ) -> Iterator[tuple[int, Result]]:
        for row in rows.tolist():
            try:
                yield row, reader(self._images[row])
            except UnreadableImageError as error:
                self.measured.errors[row], self.lacks[:, row] = str(error), False

    def in_parts(
        self, purpose: str, job: Callable[["_Work", Indices], Result], most_rows: int
    ) -> Iterator[Result]:
        """Does the job, on every CPU, for the images that still lack something."""
        rows, cpus = np.flatnonzero(self.lacks.any(axis=0)), available_cpus()
        if not len(rows):
            return
        parts = np.array_split(rows, max(min(len(rows), cpus), -(-len(rows) // most_rows)))
        yield from stage(purpose, in_threads(partial(job, self), parts), len(parts))


def _digest(content: bytes | Pixels) -> bytes:
    if isinstance(content, bytes):
        return hashlib.sha256(content).digest()
    return hashlib.sha256(content.tobytes()).digest() + repr(content.shape).encode()
