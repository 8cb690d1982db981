"""What a head needs of any feature map."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from spox import Var

from limner.arrays import Floats
from limner.images.framing import Framing
from limner.images.locating import border_points
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import floats, integers, op, reshape

TONES = 3  # an image's mean border, brightest sample and darkest sample
_SMALL_FRAME = 4096  # samples


class Detected(NamedTuple):
    features: Var  # [N, feature], channel by channel: all that the head sees
    cells: Var  # [N, channel, row, column], which Explain shows
    maps: Var  # [N, channel, height, width], likewise


@dataclass(frozen=True)
class FeatureMap(ABC):
    """Framed images to features. It is fixed: nothing in it comes from the training images."""

    name: ClassVar[str]
    reach: ClassVar[float | None]  # the width of a feature's range, if it is bounded

    framing: Framing
    cell: int  # a cell's side, in pixels; Explain blanks one at a time
    smooth: float = 0.0

    @property
    @abstractmethod
    def channels(self) -> list[str]:
        """Their names, which the card and Explain call detectors."""

    @abstractmethod
    def detect(self, pixels: Var) -> Detected:
        """`pixels` is float [N, *framing.shape], in 0..255."""

    @property
    def grid(self) -> tuple[int, int]:
        return self.framing.height // self.cell, self.framing.width // self.cell

    def planes(self, pixels: Var) -> Var:
        """[N, 1 or 3, height, width]"""
        if self.framing.colour:
            return op.transpose(pixels, perm=[0, 3, 1, 2])
        return op.unsqueeze(pixels, integers([1]))

    def from_cells(self, features: Var, maps: Var) -> Detected:
        """For features that are each one channel in one cell."""
        return Detected(features, reshape(features, 0, -1, *self.grid), maps)

    def measure(self, images: Var) -> tuple[Detected, list[Var]]:
        """From uint8 images to their features, and their TONES as [N, 1] each."""
        pixels = op.cast(images, to=np.float32)
        flat, along_row = op.flatten(pixels), integers([1])
        border = _sparse_product(flat, _border_mean(self.framing))
        tones = [border, op.reduce_max(flat, along_row), op.reduce_min(flat, along_row)]
        return self.detect(pixels), tones

    def runner(self, provider: str = "cpu") -> Runner:
        """From framed images to measurements: a row holds an image's features, then its tones."""

        def measurements(images: Var) -> Var:
            detected, tones = self.measure(images)
            return op.concat([detected.features, *tones], axis=1)

        return Runner(measurements, np.uint8, self.framing.shape, provider)


class Choice(NamedTuple):
    """How a model sees its images."""

    feature_map: FeatureMap
    mirror: bool  # a mirror image has the same class
    rotate: bool  # and so has a turned one


def features_of(measurements: Floats) -> Floats:
    return measurements[..., :-TONES]


def contrasts_of(measurements: Floats) -> Floats:
    contrasts: Floats = measurements[..., -2] - measurements[..., -1]
    return contrasts


def _sparse_product(flat: Var, weights: Floats) -> Var:
    """A one-column product costs as much as 16, so a large frame's border is picked out first."""
    if len(weights) > _SMALL_FRAME:
        used = np.flatnonzero(weights)
        flat, weights = op.gather(flat, integers(used, "border.samples"), axis=1), weights[used]
    return op.matmul(flat, floats(weights, "border"))


def _border_mean(framing: Framing) -> Floats:
    points = border_points(framing.height, framing.width)
    weights = np.bincount(points, minlength=framing.height * framing.width)
    weights = weights.repeat(3 if framing.colour else 1)
    mean: Floats = (weights / weights.sum()).astype(np.float32)[:, None]
    return mean
