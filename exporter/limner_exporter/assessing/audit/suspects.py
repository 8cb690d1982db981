"""Likely wrong labels: those that a vote fitted on the other images disagrees with, and firmly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
from sklearn.preprocessing import normalize

from limner.arrays import Floats, Indices
from limner_exporter.choosing.folds import can_be_spared
from limner_exporter.datasets.dataset import ranks_in_class, spread_sample
from limner_exporter.graph.running import Runner
from limner_exporter.head.prototypes import Prototypes
from limner_exporter.progress import stage

_FOLDS = 5
_PROTOTYPES = 1500
_REGULARISATION = 1.5  # chosen on wrong labels planted in training images of five sets
_LEAST_LOSS = 0.4  # of the usual winner's lead; calibrated odds would shrink as mistakes multiply
_CHUNK = 4096


class Suspects(NamedTuple):
    """The surest first."""

    rows: Indices
    likely: Indices  # the class that each seems to be of
    agreement: float | None  # the share of labels that the vote agrees with, if any can be judged


def find_suspects(points: Floats, classes: Indices, groups: Indices, seed: int) -> Suspects:
    """Each image is judged without its near-copies, which would vouch for a shared mistake."""
    rng = np.random.default_rng(seed)
    judged = np.flatnonzero(can_be_spared(classes, groups))
    if len(np.unique(classes[judged])) < 2:
        return Suspects(judged[:0], judged[:0], None)
    votes = _Votes(points, classes, groups, rng)
    own, other = np.zeros((2, len(classes)), np.float32)
    likely = np.zeros_like(classes)
    for rows, scores in votes.held_out(judged):
        given = np.arange(len(rows)), classes[rows]
        own[rows], scores[given] = scores[given], -np.inf
        likely[rows], other[rows] = scores.argmax(axis=1), scores.max(axis=1)
    own, other = own[judged], other[judged]
    leads, losses = (own - other)[own > other], other - _credited(own, classes[judged])
    count = np.sum(losses > _LEAST_LOSS * np.median(leads)) if len(leads) else 0
    rows = judged[np.argsort(-losses, kind="stable")[:count]]
    return Suspects(rows, likely[rows], len(leads) / len(judged))


def _credited(own: Floats, classes: Indices) -> Floats:
    """A rare or hard class scores low even when it is right, so its labels get that much credit."""
    usual = np.bincount(classes, own) / np.bincount(classes).clip(min=1)
    credited: Floats = own + (own.mean() - usual).clip(min=0)[classes]
    return credited


class _Votes:
    """For each fold, the weighted vote of a sample of the images, fitted on the other folds."""

    def __init__(
        self, points: Floats, classes: Indices, groups: Indices, rng: np.random.Generator
    ) -> None:
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        self._folds = ((ranks_in_class(classes[firsts], rng) + classes[firsts]) % _FOLDS)[groups]
        self._points = normalize(points)
        chosen = spread_sample(classes, _PROTOTYPES, rng)
        yat = Prototypes(self._points[chosen].T, classes[chosen], bias=1, epsilon=1)
        self._kernel = Runner(lambda z: yat.kernel(z, yat.dots(z)), np.float32, points.shape[1:])
        penalty = self._kernel(self._points[chosen])
        self._centre = penalty.mean(axis=0)
        self._priors = (np.bincount(classes) / len(classes)).astype(np.float32)
        sums = [self._sums(fold, classes) for fold in stage("Checking the labels", range(_FOLDS))]
        gram, moments = (np.sum(parts, axis=0, dtype=float) for parts in zip(*sums, strict=True))
        gram += _REGULARISATION * penalty + 1e-4 * gram.diagonal().mean() * np.eye(len(gram))
        self._weights = [
            scipy.linalg.solve(gram - own_gram, moments - own, assume_a="pos").astype(np.float32)
            for own_gram, own in sums
        ]

    def held_out(self, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        """The rows and their scores, a chunk at a time."""
        for fold, weights in enumerate(self._weights):
            for chunk, kernel in self._kernels(rows[self._folds[rows] == fold]):
                yield chunk, kernel @ weights + self._priors

    def _sums(self, fold: int, classes: Indices) -> tuple[Floats, Floats]:
        """KᵀK and KᵀY, with both K and Y centred."""
        count, class_count = len(self._centre), len(self._priors)
        gram = np.zeros((count, count), np.float32)
        moments = np.zeros((count, class_count), np.float32)
        for rows, kernel in self._kernels(np.flatnonzero(self._folds == fold)):
            gram += kernel.T @ kernel
            one_hot = scipy.sparse.eye_array(class_count, format="csr")[classes[rows]]
            moments += kernel.T @ one_hot - np.outer(kernel.sum(axis=0), self._priors)
        return gram, moments

    def _kernels(self, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            yield chunk, self._kernel(self._points[chunk]) - self._centre
