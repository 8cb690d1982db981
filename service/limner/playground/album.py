"""The pictures that the playground has of a model, which its server need not have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from limner.arrays import Pixels
from limner.images.sources import ImageSource
from limner.model.card import ModelCard

_GARMENTS = Path(__file__).parents[1] / "samples"
_MOST_SAMPLES = 10


@dataclass(frozen=True)
class Album:
    """Prototypes are numbered anew in each export, so their pictures are of one version only."""

    name: str = ""
    version: str = ""
    prototypes: Mapping[int, Pixels] = field(default_factory=dict)
    examples: Mapping[str, ImageSource] = field(default_factory=dict)  # by label

    def samples(self, name: str, card: ModelCard) -> dict[str, ImageSource]:
        """A picture each of some of the classes of the model of that name."""
        examples = self.examples if name == self.name and self.examples else _garments(card)
        labels = _spread([label for label in card.labels if label in examples])
        return {label: examples[label] for label in labels}


def _garments(card: ModelCard) -> Mapping[str, ImageSource]:
    """The samples that come with limner, for a model of garments like them."""
    stems = {label: label.lower().partition("/")[0].replace(" ", "-") for label in card.labels}
    files = {path.stem: path for path in _GARMENTS.glob("*.png")}
    is_alike = card.framing.mode == "object" and not card.framing.colour
    if not is_alike or not set(stems.values()) <= set(files):
        return {}
    return {label: files[stem] for label, stem in stems.items()}


def _spread(labels: Sequence[str]) -> list[str]:
    count = min(len(labels), _MOST_SAMPLES)
    return sorted(labels[place * len(labels) // count] for place in range(count))
