"""A first look at a sample of the training pictures."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from limner.arrays import Indices, Pixels
from limner.errors import UnreadableImageError
from limner.images.depth import find_bits
from limner.images.framing import Framing
from limner.images.locating import locate
from limner.images.preparing import read_picture
from limner.images.sources import ImageSource
from limner_exporter.datasets import Dataset
from limner_exporter.datasets.dataset import spread_sample
from limner_exporter.errors import DataError
from limner_exporter.progress import stage
from limner_exporter.provenance import digests_of
from limner_exporter.threads import in_threads

_SAMPLE = 2000
_STEADY_SAMPLE, _STEADY_CLASSES = 500, 60
_LOOKED_AT = 300
_WORKING = Framing("scene", 48, 48, colour=True)  # makes a large JPEG decode small
_WORKING_SIDE = 192
_MIN_CHROMA = 2  # mean grey levels; JPEG leaves less in a grey picture


Sampler = Callable[[Dataset, np.random.Generator], Indices]


@dataclass(frozen=True)
class Survey:
    sources: list[ImageSource]
    pictures: list[Pixels]  # the same, decoded, unframed, and reduced if large
    classes: Indices
    groups: Indices  # near-copies share a number
    total: int  # images in the whole data set
    height: int  # of the median picture
    width: int
    is_uniform: bool  # all of one size
    bits: int  # that the files really use
    has_colour: bool
    shows_objects: bool  # nearly all are something on a plain background
    background: Literal["dark", "light"]
    span: float  # the share of its picture that the median object spans

    @property
    def side(self) -> float:
        return math.sqrt(self.height * self.width)

    def allows_side(self, side: float) -> bool:
        """A frame much larger than the pictures shows nothing more."""
        return side <= 1.1 * self.side


def survey(dataset: Dataset, groups: Indices, seed: int, sampler: Sampler) -> Survey:
    rng = np.random.default_rng(seed)
    sample = sampler(dataset, rng)
    working = replace(_WORKING, bits=find_bits(dataset.take(sample).images))
    looks = in_threads(partial(_look, working), dataset.take(sample).images)
    looks = stage("Looking at the images", looks, len(sample))
    seen = [(row, *look) for row, look in zip(sample.tolist(), looks, strict=True) if look]
    if not seen:
        try:
            read_picture(dataset.images[sample[0]], working)
        except UnreadableImageError as error:
            raise DataError(
                f"no image can be read; the first is {dataset.image_name(sample[0])}: {error}"
            ) from None

    rows, pictures, sizes = map(list, zip(*seen, strict=True))
    some = [pictures[row] for row in rng.permutation(len(pictures))[:_LOOKED_AT]]
    levels, spans = [], []
    for pixels in some:
        if (found := locate(pixels)) and found.box:
            left, top, right, bottom = found.box
            levels.append(np.mean(found.background))
            spans.append(max((bottom - top) / pixels.shape[0], (right - left) / pixels.shape[1]))
    width, height = np.median(sizes, axis=0).astype(int).tolist()
    return Survey(
        [dataset.images[row] for row in rows],
        pictures,
        np.unique(dataset.classes[rows], return_inverse=True)[1],
        np.unique(groups[rows], return_inverse=True)[1],
        len(dataset),
        height,
        width,
        is_uniform=len(set(sizes)) == 1,
        bits=working.bits,
        has_colour=sum(map(_is_coloured, some)) >= 0.05 * len(some),
        shows_objects=len(spans) >= 0.85 * len(some),
        background="light" if levels and np.median(levels) > 127 else "dark",
        span=float(np.median(spans or [1])),
    )


def _look(working: Framing, image: ImageSource) -> tuple[Pixels, tuple[int, int]] | None:
    """A small copy of a picture, and its size."""
    try:
        picture = read_picture(image, working)
    except UnreadableImageError:  # named later, when all are framed
        return None
    size = picture.size
    picture.thumbnail((_WORKING_SIDE, _WORKING_SIDE))
    return np.asarray(picture), size


def random_sample(dataset: Dataset, rng: np.random.Generator) -> Indices:
    """Leaving one out needs several images a class, so a sample cannot hold a thousand classes."""
    kept = rng.permutation(len(dataset.labels))[: _SAMPLE // 10]
    if len(dataset) <= _SAMPLE:
        return np.arange(len(dataset))
    rows = np.flatnonzero(np.isin(dataset.classes, kept))
    return rows[spread_sample(dataset.classes[rows], _SAMPLE, rng)]


def steady_sample(dataset: Dataset, _: np.random.Generator) -> Indices:
    """Picked by content, so that the cache still holds most of it after a few files change."""
    rows = np.flatnonzero(dataset.classes % math.ceil(len(dataset.labels) / _STEADY_CLASSES) == 0)
    return rows[np.argsort(digests_of(dataset.take(rows).images), kind="stable")[:_STEADY_SAMPLE]]


def _is_coloured(pixels: Pixels) -> bool:
    if pixels.ndim == 2:
        return False
    chroma = np.ptp(pixels, axis=2)
    return bool(chroma.mean() > _MIN_CHROMA or (chroma > 40).mean() > 0.002)
