"""The reasons behind one prediction."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Pixels
from limner.results.prediction import Prediction


class NamedFeature(NamedTuple):
    name: str
    value: float
    evidence: float


class PrototypeMatch(NamedTuple):
    prototype: int
    label: str
    kernel: float
    vote: float  # what it added to the margin
    picture: Pixels | None


@dataclass(frozen=True)
class Explanation:
    """Why the best guess beat the runner-up. The fields are those of ExplainResponse."""

    prediction: Prediction
    runner_up: str
    margin: float
    framed: Pixels
    detectors: tuple[str, ...]
    maps: Floats  # [detector, height, width]
    features: Floats  # [detector, row, column]
    evidence: Floats  # [detector, row, column]
    look_alikes: tuple[PrototypeMatch, ...]
    deciders: tuple[PrototypeMatch, ...]

    def reasons(self, count: int = 10) -> list[NamedFeature]:
        """The features with the most evidence for the winner, strongest first."""
        strongest = np.argsort(-self.evidence, axis=None, kind="stable")[:count]
        return [
            NamedFeature(
                f"{self.detectors[detector]}, row {row + 1}, column {column + 1}",
                float(self.features[detector, row, column]),
                float(self.evidence[detector, row, column]),
            )
            for detector, row, column in np.transpose(
                np.unravel_index(strongest, self.evidence.shape)
            )
        ]

    def map_pictures(self) -> Pixels:
        """`maps` as 8-bit pictures."""
        return _pictures(self.maps)

    def feature_pictures(self) -> Pixels:
        return _pictures(self.features)


def _pictures(planes: Floats) -> Pixels:
    """Each plane on its own scale, within limits: a silent detector stays dark."""
    peaks = planes.max(axis=(1, 2), keepdims=True)
    pictures: Pixels = (planes / np.maximum(peaks, np.median(peaks) / 2 + 1e-3) * 255).astype(
        np.uint8
    )
    return pictures
