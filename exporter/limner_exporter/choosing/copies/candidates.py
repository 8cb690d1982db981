"""Chooses the few images that each one is compared with."""

from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Indices
from limner_exporter.choosing.copies.describing import Descriptors
from limner_exporter.choosing.copies.neighbours import Index, closest, largest
from limner_exporter.datasets.dataset import ranks_in_class

CANDIDATES = 8  # a larger group holds together through its members' own candidates
LOOK_ALIKES = 3
_PROBES = 4
_TURNED_CANDIDATES, _TURNED_PROBES = 2, 2  # for each turn
_TURNED_HANDICAP = 1.5  # on distances, or a symmetric shape's turned look-alikes crowd copies out
_ONE_IN, _CROWD = 16, (32, 8192)  # the nearest of such a sample are alike, but seldom copies
_RIVALS = 2048
_CHUNK = 1 << 16


class Candidates(NamedTuple):
    """Each [query, CANDIDATES], the nearest first."""

    rows: Indices
    turns: Indices  # which of TURNS makes the query look like the candidate
    distances: Floats  # infinite where there are too few images

    @classmethod
    def find(cls, descriptors: Descriptors, queries: int, rng: np.random.Generator) -> "Candidates":
        """For the first `queries` images, from among them all."""
        index = Index(descriptors.vectors, rng)
        chunks = np.split(np.arange(queries), range(_CHUNK, queries, _CHUNK))
        parts = [_nearest(descriptors, index, chunk) for chunk in chunks]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def likeliest_first(self) -> Indices:
        """The queries, by how far the nearest candidate stands out or, as in a burst, is near."""
        nearest, farthest = self.distances[:, [0, -1]].clip(0, 2).T
        return np.argsort(nearest / (farthest + 0.1), kind="stable")


class Yardsticks:
    """Images that show how well a query matches what is no copy of it."""

    def __init__(self, vectors: Floats, classes: Indices, rng: np.random.Generator) -> None:
        self._vectors, self._classes = vectors, classes
        self._crowd = rng.permutation(len(vectors))[: np.clip(len(vectors) // _ONE_IN, *_CROWD)]
        self._rivals = np.argsort(ranks_in_class(classes, rng), kind="stable")[:_RIVALS]
        self._crowd_vectors, self._rival_vectors = vectors[self._crowd], vectors[self._rivals]

    def look_alikes(self, queries: Indices, candidates: Indices) -> Indices:
        """[query, LOOK_ALIKES]; the query itself where there are too few images."""
        places, cosines = closest(self._vectors[queries], self._crowd_vectors, 4 * LOOK_ALIKES)
        rows, taken = self._crowd[places], np.column_stack([queries, candidates])
        cosines[(rows[:, :, None] == taken[:, None]).any(axis=2)] = -np.inf
        places, cosines = largest(cosines, LOOK_ALIKES)
        return np.where(cosines > -np.inf, np.take_along_axis(rows, places, 1), queries[:, None])

    def rivals(self, queries: Indices) -> Indices:
        """A near image of another class; the query itself if there is no other class."""
        cosines = self._vectors[queries] @ self._rival_vectors.T
        cosines[self._classes[queries, None] == self._classes[self._rivals]] = -np.inf
        places, cosines = largest(cosines, 1)
        return np.where(cosines[:, 0] > -np.inf, self._rivals[places[:, 0]], queries)


def _nearest(descriptors: Descriptors, index: Index, queries: Indices) -> Candidates:
    vectors = descriptors.vectors[queries]
    found = [index.nearest(vectors, 1 + CANDIDATES, _PROBES)] + [
        index.nearest(vectors @ turner, _TURNED_CANDIDATES, _TURNED_PROBES)
        for turner in descriptors.turners[1:]
    ]
    turns = np.repeat(np.arange(len(found)), [rows.shape[1] for rows, _ in found])
    rows, cosines = (np.hstack(column) for column in zip(*found, strict=True))
    nearness = cosines - 1
    nearness[:, turns > 0] *= _TURNED_HANDICAP
    nearness[rows == queries[:, None]] = -np.inf
    places, nearness = largest(nearness, CANDIDATES)
    return Candidates(np.take_along_axis(rows, places, axis=1), turns[places], -nearness)
