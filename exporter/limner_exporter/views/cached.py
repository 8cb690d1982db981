"""Views for feature maps that are worth caching. Only a few frames are in memory at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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
from limner_exporter.views.perturbing import turned
from limner_exporter.views.views import Stored

Symmetry = tuple[bool, int]  # whether it is flipped, and then its quarter turns
Result = TypeVar("Result")

UPRIGHT: Symmetry = (False, 0)
_IMAGES_A_LOOKUP = 512
_IMAGES_A_JOB = 32


class Measured(NamedTuple):
    values: np.ndarray  # [symmetry, image, measurement], in half precision
    frame_digests: Digests
    errors: dict[int, str]  # the unreadable images, whose values are zero


def cached_views(dataset: Dataset, choice: Choice, options: Options) -> Stored:
    """Each copy costs a pass of the network, so the only ones are flips and quarter turns."""
    feature_map, symmetries = choice.feature_map, symmetries_of(choice.mirror, choice.rotate)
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
        self,
        images: Sequence[ImageSource] | Pixels,
        symmetries: Sequence[Symmetry],
        purpose: str = "Detecting features",
    ) -> Measured:
        values = np.zeros((len(symmetries), len(images), self._width), np.float16)
        measured = Measured(values, np.zeros(len(images), np.uint64), {})
        lacks = np.ones(values.shape[:2], bool)

        def fill(place: int, row: int, entry: bytes) -> None:
            measured.frame_digests[row] = np.frombuffer(entry, DIGEST, 1)[0]
            values[place, row] = np.frombuffer(entry, "<f2", offset=DIGEST.itemsize)
            lacks[place, row] = False

        def keys(rows: Indices) -> list[tuple[int, int, bytes]]:
            contents = _each(rows, lambda row: _digest(file_or_pixels(images[row])), measured)
            return [
                (place, row, self._key(content, symmetry))
                for row, content in contents
                for place, symmetry in enumerate(symmetries)
            ]

        def entries(rows: Indices) -> list[tuple[int, int, bytes, bytes]]:
            framed = list(_each(rows, lambda row: self._framed(images[row]), measured))
            return [
                (place, *entry)
                for place, symmetry in enumerate(symmetries)
                for entry in self._entries([x for x in framed if lacks[place, x[0]]], symmetry)
            ]

        # All hits come first, so that no new entry pushes out one that is about to be wanted.
        for wanted in _in_parts("Checking the cache", keys, lacks, _IMAGES_A_LOOKUP):
            found = self._cache.get([key for *_, key in wanted])
            for place, row, key in wanted:
                if key in found:
                    fill(place, row, found[key])
        lacks[:, list(measured.errors)] = False
        for made in _in_parts(purpose, entries, lacks, _IMAGES_A_JOB):
            self._cache.put({key: entry for *_, key, entry in made})
            for place, row, _, entry in made:
                fill(place, row, entry)
        return measured

    def _key(self, content: bytes, symmetry: Symmetry) -> bytes:
        return hashlib.sha256(f"{self._salt}{symmetry}".encode() + content).digest()

    def _framed(self, image: ImageSource) -> tuple[bytes, Pixels]:
        """The digest is of the very bytes that are decoded: the file may have changed since."""
        content = file_or_pixels(image)
        return _digest(content), prepare_one(content, self._framing)

    def _entries(
        self, images: list[tuple[int, tuple[bytes, Pixels]]], symmetry: Symmetry
    ) -> Iterator[tuple[int, bytes, bytes]]:
        """Each image's row, key, and entry: its frame's digest, then its measurements."""
        if not images:
            return
        framed, (is_flipped, quarters) = np.stack([frame for _, (_, frame) in images]), symmetry
        views = turned(framed[:, :, ::-1] if is_flipped else framed, self._framing, quarters)
        values = self._runner.on_this_thread(views).astype("<f2")
        frames = digests_of(framed).astype(DIGEST)
        for at, (row, (content, _)) in enumerate(images):
            entry = frames[at : at + 1].tobytes() + values[at].tobytes()
            yield row, self._key(content, symmetry), entry


def _digest(content: bytes | Pixels) -> bytes:
    if isinstance(content, bytes):
        return hashlib.sha256(content).digest()
    return hashlib.sha256(content.tobytes()).digest() + repr(content.shape).encode()


def _each(
    rows: Indices, read: Callable[[int], Result], measured: Measured
) -> Iterator[tuple[int, Result]]:
    for row in rows.tolist():
        try:
            yield row, read(row)
        except UnreadableImageError as error:
            measured.errors[row] = str(error)


def _in_parts(
    purpose: str, job: Callable[[Indices], Result], lacks: np.ndarray, most_rows: int
) -> Iterator[Result]:
    """Does the job, on every CPU, for the images that still lack something."""
    rows, cpus = np.flatnonzero(lacks.any(axis=0)), available_cpus()
    if not len(rows):
        return
    parts = np.array_split(rows, max(min(len(rows), cpus), -(-len(rows) // most_rows)))
    pool = ThreadPoolExecutor(cpus)
    try:
        yield from stage(purpose, pool.map(job, parts), len(parts))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for every file
