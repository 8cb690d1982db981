"""The reasons behind one prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Pixels
from limner.results.prediction import Prediction


class NamedFeature(NamedTuple):
    name: str
    value: float
    evidence: float


class Spot(NamedTuple):
    """One detector in one cell, each counted from 0."""

    detector: int
    row: int
    column: int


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

    def strongest(self) -> Spot | None:
        """The cell with the most evidence for the winner, if any has some, and its top detector."""
        by_cell = self.evidence.sum(axis=0)
        row, column = divmod(int(by_cell.argmax()), by_cell.shape[1])
        detector = int(self.evidence[:, row, column].argmax())
        return Spot(detector, row, column) if by_cell[row, column] > 0 else None

    @property
    def has_named_detectors(self) -> bool:
        """A frozen network stands as a single detector, and its features have no names."""
        return len(self.detectors) > 1

    @property
    def matches(self) -> tuple[PrototypeMatch, ...]:
        """The look-alikes and the deciders, each once."""
        return tuple({m.prototype: m for m in self.look_alikes + self.deciders}.values())

    def with_pictures(self, pictures: Mapping[int, Pixels]) -> "Explanation":
        """Gives each prototype its picture in `pictures`, if it has one there."""

        def pictured(matches: tuple[PrototypeMatch, ...]) -> tuple[PrototypeMatch, ...]:
            return tuple(m._replace(picture=pictures.get(m.prototype, m.picture)) for m in matches)

        return replace(
            self, look_alikes=pictured(self.look_alikes), deciders=pictured(self.deciders)
        )
