"""The reasons behind one prediction."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Pixels
from limner.prediction import Prediction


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
