"""The axes of the embedding: principal ones, then those that separate neighbouring classes."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from sklearn.preprocessing import normalize

from limner.arrays import Floats, Indices
from limner_exporter.head.clustering import class_centres

# Chosen on held-out training images of Fashion-MNIST.
EASY_WEIGHT = 0.08  # a point counts as this plus its difficulty
_SPREAD_SHARE = 0.02  # of the points' own scatter, beside that of their contrasts
_POINTS_A_CENTRE = 50
_SHARPNESS = 20  # of the soft choice among nearby centres
_SURVEY_CENTRES = 800
_CHUNK = 8192


class Principal(NamedTuple):
    mean: Floats
    axes: Floats  # [feature, axis], the largest variance first
    variances: Floats

    @classmethod
    def of(cls, features: Floats, count: int) -> "Principal":
        mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = features - mean
        count = max(2, min(count, len(features) - 1))
        if count < len(features) < len(mean):  # the smaller product has the same variances
            mixes, variances = _leading_axes(centred @ centred.T / len(features), count)
            return cls(mean, normalize(centred.T @ mixes, axis=0), variances)
        return cls(mean, *_leading_axes(centred.T @ centred / len(features), count))

    def whitening(self, power: float) -> Floats:
        """Each axis, scaled by its variance to the minus `power`."""
        matrix: Floats = self.axes * self.variances**-power
        return matrix

    def leading(self, count: int) -> "Principal":
        return Principal(self.mean, self.axes[:, :count], self.variances[:count])


def separating_axes(
    points: Floats, classes: Indices, count: int, emphasis: float, seed: int
) -> tuple[Floats, Floats]:
    """Axes [old, new] for unit `points`, and each point's difficulty from 0 to 1.

    A point's difficulty is the share of other classes among the k-means centres near it. Its
    contrast is the step from those centres to its own class's. The axes are the principal ones of
    the contrasts, weighted by difficulty: the directions in which mistakes are decided. Each is
    scaled by the contrasts' variance along it to the power `emphasis`.
    """
    sizes = np.bincount(classes)
    counts = np.clip(sizes // _POINTS_A_CENTRE, 1, max(1, _SURVEY_CENTRES // len(sizes)))
    centres, owners = class_centres(points, classes, counts, seed, rounds=2)
    centres = normalize(centres)
    difficulty = np.empty(len(points), np.float32)
    scatter = np.zeros((len(centres), len(centres)), np.float32)
    for start in range(0, len(points), _CHUNK):
        rows = slice(start, start + _CHUNK)
        nearness = np.exp(_SHARPNESS * (points[rows] @ centres.T))
        own = nearness * (classes[rows, None] == owners)
        rival = nearness * (classes[rows, None] != owners)
        own_total, rival_total = own.sum(1, keepdims=True), rival.sum(1, keepdims=True)
        share = rival_total / (own_total + rival_total)
        contrasts = (own / own_total - rival / rival_total) * np.sqrt(share + EASY_WEIGHT)
        scatter += contrasts.T @ contrasts
        difficulty[rows] = share[:, 0]
    scatter = centres.T @ scatter @ centres
    # Few centres span few directions; the points' own spread ranks the rest.
    spread = points[:_CHUNK].T @ points[:_CHUNK]
    scatter /= np.trace(scatter) + 1e-12
    scatter += _SPREAD_SHARE * spread / (np.trace(spread) + 1e-12)
    axes, variances = _leading_axes(scatter, count)
    # A rotation changes no distance, and evens out the components before they are rounded.
    random = np.random.default_rng(seed).standard_normal((len(variances),) * 2, np.float32)
    return axes * variances**emphasis @ np.linalg.qr(random).Q, difficulty


def _leading_axes(scatter: Floats, count: int) -> tuple[Floats, Floats]:
    variances, axes = scipy.linalg.eigh(scatter, driver="evd")
    variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    return np.ascontiguousarray(axes), variances.clip(min=variances[0] * 1e-5 + 1e-12)
