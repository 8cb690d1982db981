"""A view is a training image or a copy of it, measured by a feature map."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields

import numpy as np

from limner.arrays import Floats, Indices, Pixels
from limner_exporter.features.feature_map import FeatureMap
from limner_exporter.graph.running import Runner
from limner_exporter.progress import stage
from limner_exporter.provenance import Digests

_VIEWS_A_CHUNK = 6000
_SAMPLES_A_CHUNK = _VIEWS_A_CHUNK * 96 * 96 * 3  # of larger frames, so that progress shows

# Gives so many copies of framed images, a whole array of them at a time.
Copier = Callable[[Pixels, int, np.random.Generator], Iterator[Pixels]]


@dataclass(frozen=True)
class Views(ABC):
    """Rows count the readable images. A copy comes from one image alone, so it follows a split."""

    feature_map: FeatureMap
    readable: Indices  # for each row, its place in the data set
    frame_digests: Digests
    least_contrast: float  # of any frame
    copies: int  # of each image

    @abstractmethod
    def measure(self, rows: Indices, copies: int, draw: int = 0) -> Floats:
        """[1 + copies, row, measurement], the images themselves first.

        The same arguments give the same copies.
        """


@dataclass(frozen=True)
class Stored(Views):
    """Measured once."""

    values: np.ndarray = field(repr=False)  # [1 + copies, row, measurement], of any float type

    def measure(self, rows: Indices, copies: int, draw: int = 0) -> Floats:
        return self.values[: 1 + copies, rows].astype(np.float32, copy=False)


@dataclass(frozen=True)
class Streamed(Views):
    """Copied and measured at each pass, so that memory grows only with the framed images."""

    framed: Pixels = field(repr=False)
    copier: Copier
    runner: Runner
    seed: int

    def measure(self, rows: Indices, copies: int, draw: int = 0) -> Floats:
        originals = self.framed[rows]
        first = self.runner(originals)
        values = np.empty((1 + copies, *first.shape), np.float32)
        values[0], rng = first, np.random.default_rng([self.seed, draw])
        for place, copy in enumerate(self.copier(originals, copies, rng), start=1):
            values[place] = self.runner(copy)
        return values

    def stored(self, width: int) -> Stored:
        """In half precision, which is far finer than the head's 8 bits."""
        values = np.empty((1 + self.copies, len(self.framed), width), np.float16)
        most_views = min(_VIEWS_A_CHUNK, _SAMPLES_A_CHUNK // math.prod(self.framed.shape[1:]))
        parts = spread_parts(np.arange(len(self.framed)), self.copies, most_views)
        for draw, rows in enumerate(stage("Detecting features", parts)):
            values[:, rows] = self.measure(rows, self.copies, draw)
        return Stored(values=values, **{f.name: getattr(self, f.name) for f in fields(Views)})


def spread_parts(rows: Indices, copies: int, most_views: int = _VIEWS_A_CHUNK) -> list[Indices]:
    """Parts whose views fit in a chunk, each spread over all the rows."""
    count = -(-len(rows) // max(1, most_views // (1 + copies)))
    return [rows[index::count] for index in range(count)]
