"""What the frozen networks share: their input, their pooling, and the settings that suit them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image
from spox import Var

from limner.arrays import Doubles
from limner.images.resizing import resizing_matrix
from limner_exporter.features.feature_map import Detected, FeatureMap
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import floats, op, reshape, sizes_of, unit_rows

Size = tuple[int, int]  # height, width

IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406])[:, None, None]
IMAGENET_DEVIATION = 255 * np.array([0.229, 0.224, 0.225])[:, None, None]

_WAVES = ((0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2))  # half periods down and across
_IMAGES_A_DEVICE_RUN = 32  # a CPU is fastest with one, whose tensors stay in its cache

MOST_LAYOUT_TERMS = len(_WAVES)


class Look(NamedTuple):
    """What a network saw. Each part is brought to the length of its weight, image by image."""

    parts: Sequence[tuple[Var, float]]
    activity: Var  # [N, 1, rows, columns]: where it responds, for Explain to show


@dataclass(frozen=True)
class Network(FeatureMap):
    """Small pictures keep their size in the frame, and are enlarged in the graph.

    So they cost little to send, and a sharper picture is blurred as the training images were.
    """

    reach = None

    seen: Size = (224, 224)  # the size that the network works at

    @abstractmethod
    def look(self, planes: Var) -> Look:
        """`planes` is [N, 1 or 3, *seen], in 0..255."""

    @property
    def channels(self) -> list[str]:
        return [self.name]

    def detect(self, pixels: Var) -> Detected:
        parts, activity = self.look(_resized(self.planes(pixels), self.seen))
        features = [op.mul(unit_rows(_flat(part)), floats(weight)) for part, weight in parts]
        cells = _resized(activity, self.grid, Image.Resampling.BOX)
        frame = self.framing.height, self.framing.width
        maps = _resized(activity, frame, Image.Resampling.BILINEAR)
        return Detected(op.concat(features, axis=1), cells, maps)

    def runner(self, provider: str = "cpu") -> Runner:
        if provider not in self._runners:
            runner = self._runners[provider] = super().runner(provider)
            runner.rows_a_run = 1 if runner.is_on_cpu else _IMAGES_A_DEVICE_RUN
        return self._runners[provider]

    @cached_property
    def _runners(self) -> dict[str, Runner]:
        """By provider. Building one takes seconds."""
        return {}


def standardised(planes: Var) -> Var:
    """Three channels on ImageNet's scale, on which nearly every network was trained."""
    return op.mul(op.sub(planes, floats(IMAGENET_MEAN)), floats(1 / IMAGENET_DEVIATION))


def layout_terms(rows: int, across: int, count: int) -> Doubles:
    """[place, term]: the slowest cosine waves over a grid. The first term is 1 everywhere."""

    def wave(half_periods: int, length: int) -> Doubles:
        heights = np.cos(np.pi * half_periods * (np.arange(length) + 0.5) / length)
        return heights * (np.sqrt(2) if half_periods else 1)

    waves = [np.outer(wave(down, rows), wave(right, across)) for down, right in _WAVES[:count]]
    return np.reshape(waves, (count, -1)).T


def layout_of(maps: Var, count: int) -> Var:
    """[N, channel, H, W] to [N, channel, term]: each channel's mean, and roughly where it lies."""
    channels, rows, across = sizes_of(maps)
    terms = layout_terms(rows, across, count) / (rows * across)
    return op.matmul(reshape(maps, 0, channels, rows * across), floats(terms, "layout"))


def _flat(part: Var) -> Var:
    return reshape(part, 0, int(np.prod(sizes_of(part))))


def _resized(planes: Var, size: Size, how: Image.Resampling = Image.Resampling.BICUBIC) -> Var:
    """As two products, which are many times as fast as ONNX Runtime's Resize.

    The networks are particular: on small photos, bilinear costs DINOv2 3 points, and Lanczos 1.
    """
    _, height, width = sizes_of(planes)
    if width != size[1]:
        planes = op.matmul(planes, floats(resizing_matrix(width, size[1], how).T, "resize"))
    if height != size[0]:
        planes = op.matmul(floats(resizing_matrix(height, size[0], how), "resize"), planes)
    return planes
