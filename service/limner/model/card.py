"""The model card: what a model file says about itself."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any

from limner.errors import ModelFileError
from limner.images.framing import Framing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Thresholds:
    """Each is also a scalar initializer of the graph, with the same name."""

    min_confidence: float  # below it, UNSURE
    max_strangeness: float  # above it, UNFAMILIAR


@dataclass(frozen=True)
class ModelCard:
    labels: list[str]  # in score order
    framing: Framing
    detectors: list[str]
    prototypes: list[int]  # how many each class has; prototypes are numbered class by class
    thresholds: Thresholds
    recipe: dict[str, Any]
    held_out: dict[str, Any]
    graph_sha256: str = ""
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), ensure_ascii=False, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "ModelCard":
        try:
            fields = json.loads(text)
            if (version := fields["format_version"]) != FORMAT_VERSION:
                raise ModelFileError(
                    f"its format version is {version}, and this limner reads {FORMAT_VERSION}; "
                    "upgrade limner"
                )
            fields["framing"] = Framing(**fields["framing"])
            fields["thresholds"] = Thresholds(**fields["thresholds"])
            if len(fields["labels"]) != len(fields["prototypes"]):
                raise ValueError("the labels do not match the classes")
            return cls(**{field.name: fields[field.name] for field in dataclasses.fields(cls)})
        except (ValueError, KeyError, TypeError) as error:
            raise ModelFileError(
                f"its model card is damaged ({error!r}); export it again"
            ) from None
