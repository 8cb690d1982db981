"""The nearest of many unit vectors, sought only in the k-means cells closest to a query."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from limner.arrays import Floats, Indices
from limner_exporter.choosing.copies.warps import unit

_EXACT_UP_TO = 4096  # vectors
_CELLS = 1.5  # times the root of the number of vectors
_SAMPLE_A_CELL = 32
_ROUNDS = 3
_MOST_PRODUCTS = 1 << 19  # at once


class Index:
    def __init__(self, vectors: Floats, rng: np.random.Generator) -> None:
        self._vectors = vectors
        is_small = len(vectors) <= _EXACT_UP_TO
        self._centres = vectors[:1] if is_small else _centres(vectors, rng)
        self._members = list(_by_value(closest(vectors, self._centres, 1)[0][:, 0], self._centres))

    def nearest(self, queries: Floats, count: int, probes: int) -> tuple[Indices, Floats]:
        """As `closest`, from the `probes` cells that are nearest to each query."""
        cells = closest(queries, self._centres, min(probes, len(self._centres)))[0]
        rows = np.zeros((cells.size, count), np.int64)
        cosines = np.full(rows.shape, -np.inf, np.float32)
        visits = _by_value(cells.ravel(), self._centres)
        for members, slots in zip(self._members, visits, strict=True):
            if len(members) and len(slots):
                visitors = queries[slots // cells.shape[1]]
                places, cosines[slots] = closest(visitors, self._vectors[members], count)
                rows[slots] = members[places]
        places, best = largest(cosines.reshape(len(queries), -1), count)
        return np.take_along_axis(rows.reshape(len(queries), -1), places, axis=1), best


def closest(queries: Floats, vectors: Floats, count: int) -> tuple[Indices, Floats]:
    """Each query's nearest rows of `vectors` and their cosines, as `largest` gives them."""
    step = max(1, _MOST_PRODUCTS // len(vectors))
    parts = [
        largest(queries[s : s + step] @ vectors.T, count) for s in range(0, len(queries), step)
    ]
    return np.concatenate([rows for rows, _ in parts]), np.concatenate([dots for _, dots in parts])


def largest(values: Floats, count: int) -> tuple[Indices, Floats]:
    """Each row's largest, first to last, and -inf once it runs out. Spoils `values`."""
    rows = np.arange(len(values))
    places = np.empty((len(values), count), np.int64)
    best = np.empty(places.shape, np.float32)
    for rank in range(count):  # for a few, much quicker than a partition
        places[:, rank] = place = values.argmax(axis=1)
        best[:, rank] = values[rows, place]
        values[rows, place] = -np.inf
    return places, best


def _centres(vectors: Floats, rng: np.random.Generator) -> Floats:
    count = int(_CELLS * len(vectors) ** 0.5)
    sample = vectors[rng.permutation(len(vectors))[: _SAMPLE_A_CELL * count]]
    centres = sample[:count]
    for _ in range(_ROUNDS):
        places = closest(sample, centres, 1)[0][:, 0], np.arange(len(sample))
        owners = scipy.sparse.csr_array((np.ones(len(sample), np.float32), places))
        centres = unit(owners @ sample)
    return centres


def _by_value(cells: Indices, centres: Floats) -> Iterator[Indices]:
    """For each centre, the places in `cells` that name it."""
    ends = np.cumsum(np.bincount(cells, minlength=len(centres)))
    yield from np.split(np.argsort(cells, kind="stable"), ends[:-1])
