"""Fits the embedding and places the prototypes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from limner.arrays import Floats, Indices
from limner_exporter.datasets.dataset import spread_sample
from limner_exporter.fitting.axes import Principal, separating_axes, unit
from limner_exporter.fitting.clustering import class_centres, rows_by_class
from limner_exporter.fitting.views import Views
from limner_exporter.graph.features import detect
from limner_exporter.graph.head import Embedding, Prototypes
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import snap_directions
from limner_exporter.progress import stage
from limner_exporter.recipe import Recipe

_MAX_IMAGES = 60_000  # more would move the prototypes little, and cost memory
_MAX_VIEWS = 120_000
_CHUNKS_FOR_STATISTICS = 4
_EASY_WEIGHT = 0.08  # a view's weight in k-means is this plus its difficulty


@dataclass(frozen=True)
class Geometry:
    embedding: Embedding
    prototypes: Prototypes
    exemplars: Indices  # for each prototype, the nearest training image of its class

    def keeping(self, chosen: Indices) -> "Geometry":
        prototypes = self.prototypes
        fewer = replace(
            prototypes, centres=prototypes.centres[:, chosen], classes=prototypes.classes[chosen]
        )
        return replace(self, prototypes=fewer, exemplars=self.exemplars[chosen])


def feature_runner(recipe: Recipe) -> Runner:
    return Runner(lambda images: detect(images, recipe).features, np.uint8, recipe.framing.shape)


def fit_geometry(views: Views) -> tuple[Geometry, Floats]:
    """Also gives a sample of the views' features."""
    rng = np.random.default_rng(views.recipe.seed)
    rows = views.rows[spread_sample(views.classes[views.rows], _MAX_IMAGES, rng)]
    views = replace(views, rows=rows, copies=min(views.copies, _MAX_VIEWS // len(rows) - 1))
    return (_classic if views.recipe.preset.is_classic else _on_sphere)(views, rng)


def _classic(views: Views, rng: np.random.Generator) -> tuple[Geometry, Floats]:
    recipe = views.recipe
    features, rows, is_original = map(np.concatenate, zip(*_detected(views), strict=True))
    mean = np.asarray(features.mean(axis=0, dtype=np.float64))
    deviation = np.asarray(features.std(axis=0, dtype=np.float64))
    embedding = Embedding(mean.astype(np.float32), (1 / (deviation + 1e-6)).astype(np.float32))
    z, classes = (features - embedding.mean) * embedding.scale, views.classes[rows]
    class_count = classes.max() + 1
    each = (
        max(1, recipe.prototypes // class_count) if recipe.prototypes else recipe.preset.prototypes
    )
    centres, owners = class_centres(z, classes, np.full(class_count, each), recipe.seed)
    epsilon = max(_median_distance(z, centres, rng) / 10, 1e-3)
    prototypes = Prototypes(centres.T, owners, bias=0.5, epsilon=epsilon, are_unit=False)
    exemplars = _exemplars(z, rows, np.where(is_original, classes, -1), prototypes)
    return Geometry(embedding, prototypes, exemplars), features[:24_000]


def _on_sphere(views: Views, rng: np.random.Generator) -> tuple[Geometry, Floats]:
    recipe, chunks = views.recipe, _detected(views)
    first = list(islice(chunks, _CHUNKS_FOR_STATISTICS))
    typical = np.concatenate([features for features, *_ in first])
    principal = Principal.of(typical, recipe.preset.axes * 3 // 2)
    parts = [
        (unit((features - principal.mean) @ principal.whitening), *rest)
        for features, *rest in chain(first, chunks)
    ]
    points, rows, is_original = map(np.concatenate, zip(*parts, strict=True))
    del first, parts
    classes = views.classes[rows]
    axes, difficulty = separating_axes(points, classes, recipe.preset.axes, recipe.seed)
    points = unit(points @ axes)

    weights = difficulty + _EASY_WEIGHT
    budget = recipe.prototypes or min(recipe.preset.prototypes, 4 * len(views.rows))
    shares = np.bincount(classes, weights) / np.sqrt(np.bincount(classes))
    if recipe.vote == "nearest":  # a prototype must then stand for its class, not for a border
        weights, shares = np.ones_like(weights), np.ones_like(shares)
    counts = np.maximum(1, budget * shares / shares.sum() + 1e-3).astype(int)
    centres, owners = class_centres(points, classes, counts, recipe.seed, weights=weights, rounds=4)
    centres = snap_directions(centres.T)
    epsilon = max(_median_distance(points, centres.T, rng) / 2, 0.25)
    prototypes = Prototypes(centres, owners, bias=1, epsilon=epsilon, are_unit=True)
    exemplars = _exemplars(points, rows, np.where(is_original, classes, -1), prototypes)
    return Geometry(
        Embedding(principal.mean, principal.whitening @ axes), prototypes, exemplars
    ), typical


def _detected(views: Views) -> Iterator[tuple[Floats, Indices, NDArray[np.bool_]]]:
    """Each chunk, with features in place of its images."""
    run = feature_runner(views.recipe)
    for chunk in stage("Detecting features", views.chunks(), views.chunk_count):
        yield run(chunk.images), chunk.rows, chunk.is_original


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
