"""Fits the embedding and places the prototypes, in either of two layouts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from limner.arrays import Floats, Indices
from limner_exporter.graph.tensors import snap_directions
from limner_exporter.head.axes import EASY_WEIGHT, Principal, separating_axes
from limner_exporter.head.clustering import class_centres, rows_by_class
from limner_exporter.head.embedding import Embedding, Projection, Scaling
from limner_exporter.head.precision import FLOATS, Integers
from limner_exporter.head.prototypes import Prototypes, UnitPrototypes
from limner_exporter.head.signs import FAMILIAR_AXES, Familiar
from limner_exporter.options import Vote
from limner_exporter.views.training_set import TrainingSet

_MOST_IMAGES = 60_000  # more would move the prototypes little, and cost memory
_MOST_VIEWS = 120_000
_CHUNKS_FOR_STATISTICS = 4
_PRINCIPAL_SURPLUS = 1.5  # principal axes for each one that is kept
_KMEANS_ROUNDS = 4
_REACH_IN_DEVIATIONS = 6  # of a component of z, which is rounded within that
_LEAST_UNIT_EPSILON = 0.25  # keeps the kernel's pole clear of a rounded z·μ


class Geometry(NamedTuple):
    embedding: Embedding
    prototypes: Prototypes
    exemplars: Indices  # for each prototype, the row of the nearest training image of its class
    familiar: Familiar

    def only(self, chosen: Indices) -> "Geometry":
        return self._replace(
            prototypes=self.prototypes.only(chosen), exemplars=self.exemplars[chosen]
        )


class Layout(ABC):
    """A head's settings: how its embedding and prototypes come from the training images."""

    @abstractmethod
    def fit(self, training: TrainingSet, count: int | None, vote: Vote, seed: int) -> Geometry:
        """`count` is the number of prototypes, if the user gave one."""


@dataclass(frozen=True)
class Standardised(Layout):
    """The published recipe: standardised features, and as many k-means centres in each class."""

    prototypes_a_class: int

    def fit(self, training: TrainingSet, count: int | None, vote: Vote, seed: int) -> Geometry:
        training = training.sample(_MOST_IMAGES, _MOST_VIEWS, rng := np.random.default_rng(seed))
        chunks = list(training.chunks("Placing prototypes"))
        features, rows, is_original = map(np.concatenate, zip(*chunks, strict=True))
        typical = np.concatenate([chunk.features for chunk in chunks[:_CHUNKS_FOR_STATISTICS]])
        del chunks
        mean = np.asarray(features.mean(axis=0, dtype=np.float64), np.float32)
        deviation = np.asarray(features.std(axis=0, dtype=np.float64))
        embedding = Scaling(mean, (1 / (deviation + 1e-6)).astype(np.float32))
        z, classes = embedding.runner()(features), training.classes[rows]
        class_count = classes.max() + 1
        each = max(1, count // class_count) if count else self.prototypes_a_class
        centres, owners = class_centres(z, classes, np.full(class_count, each), seed)
        epsilon = max(_median_distance(z, centres, rng) / 10, 1e-3)
        prototypes = Prototypes(centres.T, owners, bias=0.5, epsilon=epsilon)
        exemplars = _exemplars(z, rows, np.where(is_original, classes, -1), prototypes)
        familiar = Familiar.of(typical, Principal.of(typical, FAMILIAR_AXES), training.feature_map)
        return Geometry(embedding, prototypes, exemplars, familiar)


@dataclass(frozen=True)
class OnSphere(Layout):
    """Unit vectors along the axes that separate classes, with most prototypes at the borders.

    The defaults were chosen for the detectors, on held-out training images.
    """

    axes: int  # the length of z
    most_prototypes: int
    prototypes_an_image: float = 4  # at most: its copies give k-means more points
    whitening: float = 0.3  # an axis is scaled by its variance to the minus this
    emphasis: float = 0.1  # and by the variance of class contrasts along it to this
    epsilon_share: float = 0.5  # of the median squared distance

    def fit(self, training: TrainingSet, count: int | None, vote: Vote, seed: int) -> Geometry:
        training = training.sample(_MOST_IMAGES, _MOST_VIEWS, rng := np.random.default_rng(seed))
        chunks, feature_map = training.chunks("Placing prototypes"), training.feature_map
        first = list(islice(chunks, _CHUNKS_FOR_STATISTICS))
        typical = np.concatenate([chunk.features for chunk in first])
        principal = Principal.of(typical, int(self.axes * _PRINCIPAL_SURPLUS))
        familiar = Familiar.of(typical, principal, feature_map)
        whitening = principal.whitening(self.whitening)
        whiten = Projection(principal.mean, whitening).runner()
        parts = [(whiten(features), *rest) for features, *rest in chain(first, chunks)]
        del first, typical
        points, rows, is_original = map(np.concatenate, zip(*parts, strict=True))
        del parts
        classes = training.classes[rows]
        axes, difficulty = separating_axes(points, classes, self.axes, self.emphasis, seed)
        points = normalize(points @ axes, copy=False)

        count = count or min(self.most_prototypes, int(self.prototypes_an_image * len(training)))
        centres, owners = _centres(points, classes, difficulty, count, vote, seed)
        epsilon = _median_distance(points, centres.T, rng) * self.epsilon_share
        reach = min(1, _REACH_IN_DEVIATIONS / np.sqrt(len(centres)))
        prototypes = UnitPrototypes(
            centres, owners, 1, max(epsilon, _LEAST_UNIT_EPSILON), Integers(reach)
        )
        precision = Integers(feature_map.reach) if feature_map.reach else FLOATS
        embedding = Projection(principal.mean, whitening @ axes, precision)
        exemplars = _exemplars(points, rows, np.where(is_original, classes, -1), prototypes)
        return Geometry(embedding, prototypes, exemplars, familiar)


def _centres(
    points: Floats, classes: Indices, difficulty: Floats, count: int, vote: Vote, seed: int
) -> tuple[Floats, Indices]:
    """Unit centres [axis, centre], and their classes. Difficult classes and places get more."""
    weights = difficulty + EASY_WEIGHT
    shares = np.bincount(classes, weights) / np.sqrt(np.bincount(classes))
    if vote == "nearest":  # a prototype must then stand for its class, not for a border
        weights, shares = np.ones_like(weights), np.ones_like(shares)
    counts = np.maximum(1, count * shares / shares.sum() + 1e-3).astype(int)
    centres, owners = class_centres(
        points, classes, counts, seed, weights=weights, rounds=_KMEANS_ROUNDS
    )
    return snap_directions(centres.T), owners


def _median_distance(points: Floats, centres: Floats, rng: np.random.Generator) -> float:
    """The median squared distance between the two, on a sample."""
    some_points, some_centres = (
        rows[rng.permutation(len(rows))[:count]] for rows, count in ((points, 2000), (centres, 200))
    )
    return float(np.median(cdist(some_points, some_centres, "sqeuclidean")))


def _exemplars(points: Floats, rows: Indices, classes: Indices, prototypes: Prototypes) -> Indices:
    """`classes` is -1 for the perturbed copies, which make poor pictures."""
    nearest = []
    members_by_class = rows_by_class(classes + 1)[1:]
    for members, own in zip(members_by_class, rows_by_class(prototypes.classes), strict=True):
        candidates = points[members]
        closeness = (
            candidates @ prototypes.centres[:, own] - (candidates**2).sum(1, keepdims=True) / 2
        )
        nearest.append(rows[members[closeness.argmax(axis=0)]])
    return np.concatenate(nearest)
