"""Presets, and the recipe: everything that is decided before a model is fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from limner.images.framing import Framing
from limner_exporter.detectors import CLASSIC_NAMES, Bank, shape_bank, texture_bank

Vote = Literal["weighted", "nearest"]
Banks = tuple[Callable[[bool, float], Bank], ...]

_SHAPE, _BOTH = (shape_bank,), (shape_bank, texture_bank)


@dataclass(frozen=True)
class Preset:
    name: str
    object_banks: Banks  # none: the classic detectors and head
    scene_banks: Banks  # with no outline to go by, texture matters more
    axes: int  # the length of the embedding
    prototypes: int  # the most in all; for the classic head, in each class
    copies: int  # the fewest perturbed copies of each image
    vote: Vote

    @property
    def is_classic(self) -> bool:
        return not self.object_banks


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("classic", (), (), axes=0, prototypes=20, copies=0, vote="nearest"),
        Preset("balanced", _SHAPE, _BOTH, axes=320, prototypes=3000, copies=2, vote="weighted"),
        Preset(
            "accurate",
            _BOTH,
            _BOTH,
            axes=384,
            prototypes=7200,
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
    seed: int = 0
    prototypes: int | None = None  # in all; None leaves it to the held-out images
    regularisation: float | None = None  # likewise

    @property
    def banks(self) -> list[Bank]:
        is_object = self.framing.mode == "object"
        makers = self.preset.object_banks if is_object else self.preset.scene_banks
        return [make(self.framing.colour, self.smooth) for make in makers]

    @property
    def detectors(self) -> list[str]:
        return [name for bank in self.banks for name in bank.names] or list(CLASSIC_NAMES)

    @property
    def grid(self) -> tuple[int, int]:
        return self.framing.height // self.cell, self.framing.width // self.cell
