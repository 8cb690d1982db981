"""What an audit found."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from limner.results.words import percent
from limner_exporter.assessing.audit.reading import Collection

Rows = list[int]

_TRUSTED_AGREEMENT = 0.85


@dataclass(frozen=True)
class Audit:
    """Images are named by their rows in `collection`."""

    collection: Collection
    features: str
    unreadable: Rows
    duplicates: list[Rows]  # each in ascending order
    suspects: list[tuple[int, str]]  # with the likely label; the surest first
    agreement: float | None  # the share of labels that the other images bear out
    look_alikes: list[Rows]  # only of pictures with no labels

    @cached_property
    def conflicts(self) -> list[Rows]:
        """The duplicates that have more than one label."""
        return [rows for rows in self.duplicates if len(set(map(self.collection.label, rows))) > 1]

    @cached_property
    def overlap(self) -> list[tuple[int, int]]:
        """Each test image that has a duplicate in the training part, and the first of those."""
        training = self.collection.training
        return [
            (row, rows[0]) for rows in self.duplicates for row in rows if rows[0] < training <= row
        ]

    def guesses(self, rows: Rows) -> list[tuple[str, int]]:
        """What the server took these declined pictures for, the commonest first."""
        declined = self.collection.declined
        return Counter(declined[row].best_guess for row in rows if row in declined).most_common()

    def figures(self) -> dict[str, Any]:
        """What `--json` prints."""
        names, label = self.collection.names, self.collection.label
        return {
            "images": len(names),
            "unreadable": [names[row] for row in self.unreadable],
            "duplicates": [[names[row] for row in rows] for rows in self.duplicates],
            "conflicts": [
                [{"file": names[row], "label": label(row)} for row in rows]
                for rows in self.conflicts
            ],
            "overlap": [{"test": names[test], "train": names[of]} for test, of in self.overlap],
            "suspects": [
                {"file": names[row], "label": label(row), "likely": likely}
                for row, likely in self.suspects
            ],
            "agreement": self.agreement,
            "look_alikes": [[names[row] for row in rows] for rows in self.look_alikes],
        }

    @property
    def caution(self) -> str:
        """Empty unless the features are too weak for the suspects to be trusted."""
        if self.agreement is None or self.agreement >= _TRUSTED_AGREEMENT or not self.suspects:
            return ""
        cure = " For photographs, try --features dinov2." * (self.features != "dinov2")
        return (
            f"These features bear out only {percent(self.agreement)} of the labels, so many "
            f"suspects may be merely hard pictures.{cure}"
        )
