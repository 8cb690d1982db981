"""The pictures that the playground has of a model, which its server need not have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from limner.arrays import Pixels
from limner.images.framing import Framing
from limner.images.sources import ImageSource

_GARMENTS = Path(__file__).parents[1] / "samples"
_MOST_SAMPLES = 10


@dataclass(frozen=True)
class Album:
    """Prototypes are numbered anew in each export, so their pictures are of one version only."""

    name: str = ""
    version: str = ""
    prototypes: Mapping[int, Pixels] = field(default_factory=dict)
    examples: Mapping[str, ImageSource] = field(default_factory=dict)  # by label

    def samples(self, name: str, labels: Sequence[str], framing: Framing) -> dict[str, ImageSource]:
        """A picture each of some of the classes of the model of that name."""
        examples = (name == self.name and self.examples) or _garments(labels, framing)
        pictured = [label for label in labels if label in examples]
        return {label: examples[label] for label in _spread(pictured)}


def _garments(labels: Sequence[str], framing: Framing) -> Mapping[str, ImageSource]:
    """The samples that come with limner, for a model of garments like them."""
    stems = {label: label.lower().partition("/")[0].replace(" ", "-") for label in labels}
    files = {path.stem: path for path in _GARMENTS.glob("*.png")}
    is_alike = framing.mode == "object" and not framing.colour
    if not is_alike or not set(stems.values()) <= set(files):
        return {}
    return {label: files[stem] for label, stem in stems.items()}


def _spread(labels: Sequence[str]) -> list[str]:
    count = min(len(labels), _MOST_SAMPLES)
    return sorted(labels[place * len(labels) // count] for place in range(count))
