"""Finds the pairs of thumbnails that are near-copies.

How alike two pictures must be depends on the data: two people's "1"s match better than a photo and
its crop. So a pair's gap is its mismatch over that of the first one's mere look-alikes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Floats, Indices
from limner.cpus import available_cpus
from limner_exporter.choosing.copies.aligning import align, distortion
from limner_exporter.choosing.copies.candidates import CANDIDATES, Candidates, Yardsticks
from limner_exporter.choosing.copies.describing import describe
from limner_exporter.choosing.copies.thumbnails import Thumbnails
from limner_exporter.choosing.copies.warps import TURNS
from limner_exporter.progress import stage
from limner_exporter.threads import in_threads

# The widest gaps of each grade. These and the next few were chosen on planted copies of glyphs,
# textures and photos, for held-out accuracy that is the same with the copies as without.
_SURE, LIKELY, _POSSIBLE = 0.04, 0.06, 0.12
_SURE_UNMOVED = 0.02
_DISTORTION_COST = 2.0  # different glyphs match well once one is sheared; copies need no shear
_NOISE = 1e-4  # a mismatch below this means nothing
_USUAL_MISMATCH = 0.2  # stands in where there are too few images to have look-alikes
_BURST_SHARE = 0.1  # of the mismatch with another class, which a long burst is measured against
_SAME_TINT = 0.02  # in any of the shares of red, green and blue

_ROUND, _BLOCK = 1024, 32  # queries
_MOST_THREADS = 4  # the blocks are small, so more would only queue for the interpreter
_LEAST_YIELD = 0.05  # the share of a round's queries that have a likely copy


class Links(NamedTuple):
    first: Indices
    second: Indices
    gaps: Floats
    is_sure: NDArray[np.bool_]

    def where(self, chosen: Indices | NDArray[np.bool_]) -> "Links":
        return Links._make(np.asarray(column)[chosen] for column in self)


def find_links(
    thumbnails: Thumbnails, classes: Indices, rows: Indices, queries: int, seed: int
) -> Links:
    """The possible copies, among `rows`, of the first `queries` of them.

    Aligning is the slow part. It takes the likeliest queries first and stops once few have a copy,
    so its cost follows the number of copies, and those that it misses are too few to matter.
    """
    if len(rows) < 2 or not queries:
        return Links(rows[:0], rows[:0], np.zeros(0, np.float32), np.zeros(0, bool))
    linker, found = _Linker(thumbnails, classes, rows, queries, seed), []
    threads = min(available_cpus(), _MOST_THREADS)
    for some in stage("Finding near-copies", _split(linker.candidates.likeliest_first(), _ROUND)):
        links = _joined(list(in_threads(linker.links, _split(some, _BLOCK), threads)))
        found.append(links)
        if len(np.unique(links.first[links.gaps < LIKELY])) < _LEAST_YIELD * len(some):
            break
    return _joined(found)


class _Linker:
    def __init__(
        self, thumbnails: Thumbnails, classes: Indices, rows: Indices, queries: int, seed: int
    ) -> None:
        rng = np.random.default_rng(seed)
        descriptors = describe(thumbnails.grey, rows, rng)
        self.candidates = Candidates.find(descriptors, queries, rng)
        self._yardsticks = Yardsticks(descriptors.vectors, classes[rows], rng)
        self._thumbnails, self._classes, self._rows = thumbnails, classes, rows

    def links(self, queries: Indices) -> Links:
        candidates, turns = self.candidates.rows[queries], self.candidates.turns[queries]
        gaps, burst_gaps = self._gaps(queries, candidates, turns)
        first, second = np.broadcast_arrays(self._rows[queries, None], self._rows[candidates])
        same_class = self._classes[first] == self._classes[second]
        tints = self._thumbnails.tints
        same_tint = np.abs(tints[first] - tints[second]).max(axis=2) < _SAME_TINT
        # A "b" is no copy of a "d", nor a red shirt of the same one in blue.
        is_sure = (gaps < _SURE) & same_tint & (same_class | (turns == 0))
        gaps = np.minimum(gaps, burst_gaps)
        is_link = is_sure | (same_class & (gaps < _POSSIBLE))
        is_link &= np.isfinite(self.candidates.distances[queries])
        return Links(first, second, gaps, is_sure).where(is_link)

    def _gaps(self, queries: Indices, candidates: Indices, turns: Indices) -> tuple[Floats, Floats]:
        """Against look-alikes; and against another class, for the frames of a burst so long that
        their look-alikes are copies too."""
        look_alikes = self._yardsticks.look_alikes(queries, candidates)
        own = self._rows[queries]
        others = self._rows[
            np.column_stack([candidates, look_alikes, self._yardsticks.rivals(queries)])
        ]
        starts = TURNS[np.pad(turns, ((0, 0), (0, others.shape[1] - CANDIDATES)))].mT
        grey, aspects = self._thumbnails.grey, self._thumbnails.aspects
        warps, before, after = align(grey[own], grey[others], starts)
        stretch = distortion(warps, aspects[own, None], aspects[others])
        is_missing = look_alikes == queries[:, None]
        gaps = _over_usual(after + _DISTORTION_COST * stretch**2, after, is_missing)
        # Once aligned, a plain shape's look-alikes can match it as well as its own JPEG does.
        unmoved = _over_usual(before, before, is_missing)
        gaps = np.where(unmoved < _SURE_UNMOVED, np.minimum(gaps, unmoved), gaps)
        return gaps, _ratio(before, _BURST_SHARE * after[:, -1:])


def _over_usual(costs: Floats, mismatch: Floats, is_missing: NDArray[np.bool_]) -> Floats:
    usual = np.where(is_missing, _USUAL_MISMATCH, mismatch[:, CANDIDATES:-1])
    return _ratio(costs, np.median(usual, axis=1, keepdims=True))


def _ratio(costs: Floats, yardsticks: Floats) -> Floats:
    return (costs[:, :CANDIDATES] + _NOISE) / (yardsticks + _NOISE)


def _split(queries: Indices, size: int) -> list[Indices]:
    return np.split(queries, range(size, len(queries), size))


def _joined(parts: list[Links]) -> Links:
    return Links(*map(np.concatenate, zip(*parts, strict=True)))
