"""Prototypes, the Yat kernel to them, and their votes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from spox import Var

from limner.arrays import Floats, Indices
from limner_exporter.graph.running import run_step
from limner_exporter.graph.tensors import floats, integers, op, reshape, squared_lengths
from limner_exporter.head.precision import FLOATS, Precision


@dataclass(frozen=True)
class Weights:
    """The weighted vote: scores = k · votes + offsets."""

    votes: Floats  # [prototype, class]
    offsets: Floats  # [class]


@dataclass(frozen=True)
class Prototypes:
    """With the Yat kernel to them: k(z, μ) = (z·μ + bias)² / (|z − μ|² + ε)."""

    centres: Floats  # [axis, prototype], class by class
    classes: Indices  # [prototype]
    bias: float
    epsilon: float
    precision: Precision = FLOATS

    @property
    def table(self) -> Indices:
        """[class, slot]: each class's prototypes, repeated to fill the row."""
        counts = np.bincount(self.classes)
        starts = counts.cumsum() - counts
        return np.asarray(starts[:, None] + np.arange(counts.max()) % counts[:, None])

    def only(self, chosen: Indices) -> Self:
        """The classes that still have a prototype are numbered afresh."""
        classes = np.unique(self.classes[chosen], return_inverse=True)[1]
        return replace(self, centres=self.centres[:, chosen], classes=classes)

    def matrix(self) -> Var:
        return self.precision.matrix(self.centres, "prototypes")

    def dots(self, z: Var) -> Var:
        return op.matmul(z, self.matrix())

    def spreads(self, z: Var, dots: Var) -> Var:
        """|z − μ|² + ε"""
        own = floats((self.centres**2).sum(axis=0) + self.epsilon, "prototypes.lengths")
        return op.sub(op.add(squared_lengths(z), own), op.add(dots, dots))

    def kernel(self, z: Var, dots: Var) -> Var:
        aligned = op.add(dots, floats(self.bias))
        return op.div(op.mul(aligned, aligned), self.spreads(z, dots))

    def kernel_of(self, z: Floats) -> Floats:
        """[point, prototype], with no rounding."""
        exact = Prototypes(self.centres, self.classes, self.bias, self.epsilon)
        return run_step(lambda z: exact.kernel(z, exact.dots(z)), z)

    def vote(self, z: Var, weights: Weights | None) -> tuple[Var, Var]:
        """The scores [N, class], and a closeness [N, prototype] that orders prototypes as k does.

        With no weights, a class scores the k of its nearest prototype.
        """
        kernel = self.kernel(z, self.dots(z))
        if weights is None:
            return self._class_maxima(kernel), kernel
        votes = op.matmul(kernel, floats(weights.votes, "vote.weights"))
        return op.add(votes, floats(weights.offsets, "vote.offsets")), kernel

    def nearest_of_class(self, closeness: Var, classes: Var) -> Var:
        """For each image, the index of the closest prototype of its given class: [N] to [N, 1]."""
        own = op.gather(integers(self.table, "prototypes.by_class"), classes)
        slot = op.arg_max(op.gather_elements(closeness, own, axis=1), axis=1)
        return op.gather_elements(own, slot, axis=1)

    def _class_maxima(self, closeness: Var) -> Var:
        table = self.table
        if table.size != len(self.classes):
            closeness = op.gather(closeness, integers(table.ravel()), axis=1)
        return op.reduce_max(reshape(closeness, 0, *table.shape), integers([2]), keepdims=0)


@dataclass(frozen=True)
class UnitPrototypes(Prototypes):
    """The same kernel where z and each μ have length 1, so that k rises with z·μ."""

    @property
    def _pole(self) -> float:
        """|z − μ|² + ε = 2 · (pole − z·μ)"""
        return 1 + self.epsilon / 2

    def spreads(self, z: Var, dots: Var) -> Var:
        return op.sub(floats(2 * self._pole), op.add(dots, dots))

    def vote(self, z: Var, weights: Weights | None) -> tuple[Var, Var]:
        dots = self.dots(z)
        if weights is None:
            return self.kernel(z, self._class_maxima(dots)), dots
        return self._weighted_scores(z, dots, weights), dots

    def _weighted_scores(self, z: Var, dots: Var, weights: Weights) -> Var:
        """k · votes + offsets, with one reciprocal for each prototype in place of the whole kernel.

        With d = z·μ and a = pole + bias, division gives
        (d + bias)² / 2(pole − d) = a² / 2(pole − d) − d / 2 + pole / 2 − a.
        The last three terms are linear in z, so their sum over the prototypes is one small matrix.
        """
        pole, votes = self._pole, weights.votes.astype(np.float64)
        a = pole + self.bias
        reciprocals = op.reciprocal(op.sub(floats(pole), dots))
        offsets = floats(weights.offsets + (pole / 2 - a) * votes.sum(0), "vote.offsets")
        linear = op.gemm(z, floats(self.centres @ votes / -2, "vote.linear"), offsets)
        return op.gemm(reciprocals, floats(votes * a**2 / 2, "vote.curved"), linear)
