"""The model card: what a model file says about itself."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec

from limner.errors import ModelFileError
from limner.images.framing import Framing

FORMAT_VERSION = 2

Count = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[int, msgspec.Meta(ge=1)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


@dataclass(frozen=True)
class Thresholds:
    """Each is also a scalar initializer of the graph, with the same name."""

    min_confidence: Share  # below it, UNSURE
    max_strangeness: Annotated[float, msgspec.Meta(ge=0)]  # above it, UNFAMILIAR


class RecipeRecord(TypedDict):
    """How the model was built."""

    features: str
    preset: str
    vote: Literal["weighted", "nearest"]
    cell: Positive  # a cell's side, in pixels
    mirror: bool
    rotate: bool
    smooth: float
    seed: Count
    regularisation: float | None
    epsilon: float
    training_images: Positive
    copies: Count
    groups: NotRequired[Positive]  # of near-copies; an image with none is a group of one
    training_sha256: NotRequired[str]  # of the training images' digests, in order


class TargetError(TypedDict):
    error: Share  # the most wrong answers that were asked for
    is_met: bool  # with 95% confidence


class HeldOutRecord(TypedDict):
    """Figures on training images that were kept out of a fit. With none, there is only `images`."""

    images: Count
    accuracy: NotRequired[Share]
    coverage: NotRequired[Share]
    accuracy_when_answered: NotRequired[Share | None]
    calibration_error: NotRequired[Share]
    recall: NotRequired[list[Share | None]]  # by class; None where none could be held out
    new_class_answered: NotRequired[Share]  # of a class's images, when it is left out of the fit
    target: NotRequired[TargetError]


@dataclass(frozen=True)
class ModelCard:
    labels: Annotated[list[str], msgspec.Meta(min_length=2)]  # in score order
    framing: Framing
    detectors: list[str]
    prototypes: list[Positive]  # how many each class has; prototypes are numbered class by class
    signs: list[str]  # of strangeness, as the graph's `sign` output numbers them
    thresholds: Thresholds
    recipe: RecipeRecord
    held_out: HeldOutRecord
    graph_sha256: str = ""
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if len(self.labels) != len(self.prototypes):
            raise ValueError("the labels do not match the classes")

    def to_json(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "ModelCard":
        """Checks a card's JSON object."""
        try:
            return msgspec.convert(fields, cls)
        except msgspec.ValidationError as error:
            raise ModelFileError(f"its model card is damaged ({error}); export it again") from None
