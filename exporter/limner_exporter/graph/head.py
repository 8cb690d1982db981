"""From features to class scores: embed, compare with the prototypes, vote."""

from dataclasses import dataclass

import numpy as np
from spox import Var

from limner.arrays import Floats, Indices
from limner_exporter.graph.tensors import (
    floats,
    integers,
    op,
    reshape,
    rounded,
    seven_bit,
    squared_lengths,
    unit_rows,
)


@dataclass(frozen=True)
class Embedding:
    """z = (φ − mean) · scale for a vector `scale`; for a matrix, that product at unit length."""

    mean: Floats
    scale: Floats

    @property
    def is_unit(self) -> bool:
        return self.scale.ndim == 2

    def centred(self, features: Var) -> Var:
        return op.sub(features, floats(self.mean))

    def projected(self, centred: Var) -> Var:
        """Features lie in 0..1, so centred ones lie within ±1."""
        return op.matmul(rounded(centred, 1), seven_bit(self.scale))

    def __call__(self, centred: Var) -> Var:
        if self.is_unit:
            reach = min(1, 6 / np.sqrt(self.scale.shape[1]))  # six deviations of a component
            return rounded(unit_rows(self.projected(centred)), reach)
        return op.mul(centred, floats(self.scale))


@dataclass(frozen=True)
class Prototypes:
    """With the Yat kernel to them: k(z, μ) = (z·μ + bias)² / (|z − μ|² + ε)."""

    centres: Floats  # [axis, prototype], class by class
    classes: Indices  # [prototype]
    bias: float
    epsilon: float
    are_unit: bool  # and so is z

    @property
    def table(self) -> Indices:
        """[class, slot]: each class's prototypes, repeated to fill the row."""
        counts = np.bincount(self.classes)
        starts = counts.cumsum() - counts
        return np.asarray(starts[:, None] + np.arange(counts.max()) % counts[:, None])

    @property
    def pole(self) -> float:
        """For unit vectors |z − μ|² + ε = 2 · (pole − z·μ)."""
        return 1 + self.epsilon / 2

    def matrix(self) -> Var:
        return seven_bit(self.centres) if self.are_unit else floats(self.centres)

    def dots(self, z: Var) -> Var:
        return op.matmul(z, self.matrix())

    def spreads(self, z: Var, dots: Var) -> Var:
        """|z − μ|² + ε"""
        if self.are_unit:
            return op.sub(floats(2 * self.pole), op.add(dots, dots))
        lengths = op.add(squared_lengths(z), floats((self.centres**2).sum(axis=0) + self.epsilon))
        return op.sub(lengths, op.add(dots, dots))

    def kernel(self, z: Var, dots: Var) -> Var:
        aligned = op.add(dots, floats(self.bias))
        return op.div(op.mul(aligned, aligned), self.spreads(z, dots))


@dataclass(frozen=True)
class Weights:
    """The weighted vote: scores = k · votes + offsets."""

    votes: Floats  # [prototype, class]
    offsets: Floats  # [class]


def vote(z: Var, prototypes: Prototypes, weights: Weights | None) -> tuple[Var, Var]:
    """The scores [N, class], and a closeness [N, prototype] that orders prototypes as k does."""
    dots = prototypes.dots(z)
    if not prototypes.are_unit:
        kernel = prototypes.kernel(z, dots)
        if weights is None:
            return _class_maxima(kernel, prototypes), kernel
        return op.add(op.matmul(kernel, floats(weights.votes)), floats(weights.offsets)), kernel
    if weights is None:  # between unit vectors, k rises with z·μ
        return prototypes.kernel(z, _class_maxima(dots, prototypes)), dots
    return _weighted_unit_scores(z, dots, prototypes, weights), dots


def _class_maxima(closeness: Var, prototypes: Prototypes) -> Var:
    table = prototypes.table
    if table.size != len(prototypes.classes):
        closeness = op.gather(closeness, integers(table.ravel()), axis=1)
    return op.reduce_max(reshape(closeness, 0, *table.shape), integers([2]), keepdims=0)


def _weighted_unit_scores(z: Var, dots: Var, prototypes: Prototypes, weights: Weights) -> Var:
    """k · votes + offsets, with one reciprocal for each prototype in place of the whole kernel.

    With d = z·μ and a = pole + bias, division gives
    (d + bias)² / 2(pole − d) = a² / 2(pole − d) − d / 2 + pole / 2 − a.
    The last three terms are linear in z, so their sum over the prototypes is one small matrix.
    """
    pole, votes = prototypes.pole, weights.votes.astype(np.float64)
    a = pole + prototypes.bias
    reciprocals = op.reciprocal(op.sub(floats(pole), dots))
    curved = op.matmul(reciprocals, floats(votes * a**2 / 2))
    linear = op.matmul(z, floats(prototypes.centres @ votes / -2))
    return op.add(op.add(curved, linear), floats(weights.offsets + (pole / 2 - a) * votes.sum(0)))


def nearest_of_class(closeness: Var, prototypes: Prototypes, classes: Var) -> Var:
    """For each image, the index of the closest prototype of its given class: [N] to [N, 1]."""
    own = op.gather(integers(prototypes.table), classes)
    slot = op.arg_max(op.gather_elements(closeness, own, axis=1), axis=1)
    return op.gather_elements(own, slot, axis=1)
