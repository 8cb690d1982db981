"""The settings that a user may give. None leaves one to be chosen."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from limner.errors import InvalidInputError

Vote = Literal["weighted", "nearest"]
Mode = Literal["object", "scene"]

_RANGES = {
    "limit": (1, np.inf),
    "seed": (0, 2**32 - 1),
    "smooth": (0, 8),
    "size": (8, 512),
    "cell": (1, 512),
    "prototypes": (1, 20_000),
    "regularisation": (1e-4, 1e4),
    "target_error": (1e-4, 0.5),
}


@dataclass(frozen=True)
class Options:
    features: str = "detectors"  # a name, or the path of an .onnx file
    preset: str = "balanced"
    provider: str = "cpu"
    vote: Vote | None = None
    limit: int | None = None
    seed: int = 0
    mirror: bool | None = None
    rotate: bool | None = None
    smooth: float | None = None
    size: tuple[int, int] | None = None  # height, width
    cell: int | None = None
    colour: bool | None = None
    framing: Mode | None = None
    prototypes: int | None = None  # in all
    regularisation: float | None = None
    target_error: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= np.min(value) <= np.max(value) <= high:
                raise InvalidInputError(f"{name} is {value}; it must be from {low:g} to {high:g}")
        check_choice("vote", self.vote, get_args(Vote))
        check_choice("framing", self.framing, get_args(Mode))


def check_choice(name: str, value: str | None, choices: Iterable[str]) -> None:
    if value is not None and value not in choices:
        raise InvalidInputError(f"{name} is {value!r}; choose one of: {', '.join(choices)}")
