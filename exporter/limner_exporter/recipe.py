"""Presets, and the recipe: everything that is decided before a model is fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from limner.images.framing import Framing
from limner_exporter.detectors import CLASSIC_NAMES, Bank, shape_bank, texture_bank

Vote = Literal["weighted", "nearest"]


@dataclass(frozen=True)
class Preset:
    name: str
    banks: tuple[Callable[[bool, float], Bank], ...]  # none: the classic detectors and head
    axes: int  # the length of the embedding
    prototypes: int  # the most in all; for the classic head, in each class
    copies: int  # the fewest perturbed copies of each image
    vote: Vote

    @property
    def is_classic(self) -> bool:
        return not self.banks


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("classic", (), axes=0, prototypes=20, copies=0, vote="nearest"),
        Preset("balanced", (shape_bank,), axes=320, prototypes=3000, copies=2, vote="weighted"),
        Preset(
            "accurate",
            (shape_bank, texture_bank),
            axes=384,
            prototypes=8000,
            copies=3,
            vote="weighted",
        ),
    )
}


@dataclass(frozen=True)
class Recipe:
    preset: Preset
    framing: Framing
    cell: int  # a cell's side, in pixels
    vote: Vote
    mirror: bool = False
    smooth: float = 0.0
    distortion: float = 1.0  # how far copies are tilted and stretched
    seed: int = 0
    prototypes: int | None = None  # in all; None leaves it to the held-out images
    regularisation: float | None = None  # likewise

    @property
    def banks(self) -> list[Bank]:
        return [make(self.framing.colour, self.smooth) for make in self.preset.banks]

    @property
    def detectors(self) -> list[str]:
        return [name for bank in self.banks for name in bank.names] or list(CLASSIC_NAMES)

    @property
    def grid(self) -> tuple[int, int]:
        return self.framing.height // self.cell, self.framing.width // self.cell
