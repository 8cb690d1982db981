"""From features φ to the point z that is compared with the prototypes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from spox import Var

from limner.arrays import Floats
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import (
    floats,
    op,
    row_sums,
    squared_lengths,
    transposed,
    unit_rows,
)
from limner_exporter.head.precision import FLOATS, Precision


@dataclass(frozen=True)
class Embedding(ABC):
    mean: Floats

    def centred(self, features: Var) -> Var:
        return op.sub(features, floats(self.mean, "embedding.mean"))

    def viewed(self, centred: Var, views: Floats, name: str) -> Var:
        """centred · views, rounded as the embedding itself is."""
        return op.matmul(centred, floats(views, name))

    @abstractmethod
    def __call__(self, centred: Var) -> Var: ...

    @abstractmethod
    def slopes(self, by_z: Var, centred: Var, z: Var) -> Var:
        """The chain rule: from slopes along z to slopes along φ."""

    def runner(self) -> Runner:
        """From features to z."""
        return Runner(lambda features: self(self.centred(features)), np.float32, self.mean.shape)


@dataclass(frozen=True)
class Scaling(Embedding):
    """z = (φ − mean) · scale, feature by feature."""

    scale: Floats

    def __call__(self, centred: Var) -> Var:
        return op.mul(centred, floats(self.scale, "embedding.scale"))

    def slopes(self, by_z: Var, centred: Var, z: Var) -> Var:
        return self(by_z)


@dataclass(frozen=True)
class Projection(Embedding):
    """z = (φ − mean) · axes, at unit length."""

    axes: Floats  # [feature, axis]
    precision: Precision = FLOATS

    def __call__(self, centred: Var) -> Var:
        return unit_rows(self._projected(centred))

    def slopes(self, by_z: Var, centred: Var, z: Var) -> Var:
        along = op.div(row_sums(op.mul(by_z, z)), op.add(squared_lengths(z), floats(1e-12)))
        sideways = op.sub(by_z, op.mul(along, z))  # a unit z can only turn
        length = op.add(op.sqrt(squared_lengths(self._projected(centred))), floats(1e-6))
        axes = self.precision.matrix(self.axes, "embedding.axes")
        return op.matmul(op.div(sideways, length), transposed(axes))

    def viewed(self, centred: Var, views: Floats, name: str) -> Var:
        return op.matmul(self.precision.rows(centred), self.precision.matrix(views, name))

    def _projected(self, centred: Var) -> Var:
        return self.viewed(centred, self.axes, "embedding.axes")
