"""Measures a model on labelled images."""

import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from limner.arrays import Indices, Pixels
from limner.model.running import Model
from limner.results.prediction import Outcome, Verdicts
from limner_exporter.assessing.quality import Flags, share, summarise
from limner_exporter.datasets import Dataset, read_dataset
from limner_exporter.errors import DataError
from limner_exporter.loading import frame_dataset
from limner_exporter.progress import log


@dataclass(frozen=True)
class Evaluation:
    """A row for each readable image."""

    model: Model
    dataset: Dataset
    rows: Indices  # in the data set
    framed: Pixels
    truth: Indices  # in the model's labels; -1 for a class that it lacks
    verdicts: Verdicts

    @property
    def is_right(self) -> Flags:
        return np.equal(self.verdicts.best_guess, self.truth)

    @property
    def is_answered(self) -> Flags:
        return np.equal(self.verdicts.outcome, Outcome.ANSWERED)

    def confusion(self) -> Indices:
        """[true class, best guess]"""
        count, known = len(self.model.labels), self.truth >= 0
        pairs = self.truth[known] * count + self.verdicts.best_guess[known]
        return np.bincount(pairs, minlength=count * count).reshape(count, count)

    def figures(self) -> dict[str, Any]:
        """An unreadable image counts as wrong, and as declined with no confidence."""
        is_right, is_answered, verdicts = self.is_right, self.is_answered, self.verdicts
        unreadable = len(self.dataset) - len(self.rows)
        padding = (0, unreadable)
        outcomes = {str(outcome): int((verdicts.outcome == outcome).sum()) for outcome in Outcome}
        classes = [
            {
                "label": label,
                "images": int((members := self.truth == index).sum()),
                "recall": share(is_right[members]),
                "precision": share(is_right[verdicts.best_guess == index]),
                "coverage": share(is_answered[members]),
            }
            for index, label in enumerate(self.model.labels)
        ]
        return {
            "model": self.model.name,
            "model_version": self.model.version,
            **summarise(
                np.pad(is_right, padding),
                np.pad(is_answered, padding),
                np.pad(verdicts.confidence, padding),
            ),
            "outcomes": outcomes | {"unreadable": unreadable},
            "classes": classes,
            "confusion": self.confusion().tolist(),
        }


def evaluate(model: Model, data: str | os.PathLike[str]) -> Evaluation:
    dataset = read_dataset(data, "test")
    places = _places(dataset.labels, model.labels)
    framed, rows = frame_dataset(dataset, model.framing, verb="Counted as wrong")
    if not len(rows):
        raise DataError(f"no image in {data} can be read")
    return Evaluation(
        model, dataset, rows, framed, places[dataset.classes[rows]], model.run(framed)
    )


def _places(theirs: list[str], ours: list[str]) -> Indices:
    """Where each of the data's labels is among the model's.

    A folder cannot be called "T-shirt/top", and IDX files have only numbers. So failing an exact
    match, punctuation and case are ignored; and if nothing matches, numbers are taken as places.
    """
    exact = {label: place for place, label in enumerate(ours)}
    spellings: dict[str, set[int]] = {}
    for label, place in exact.items():
        for spelling in (label, label.partition("/")[0]):
            spellings.setdefault(_letters(spelling), set()).add(place)
    loose = {key: places.pop() for key, places in spellings.items() if key and len(places) == 1}
    places = np.array([exact.get(label, loose.get(_letters(label), -1)) for label in theirs])
    numbers = [str(place) for place in range(len(ours))]
    if (places < 0).all() and set(theirs) <= set(numbers) and not any(map(str.isdecimal, ours)):
        log.warning("The data's labels are numbers; taking 0 as %s, and so on", ours[0])
        return np.array([int(label) for label in theirs])
    if (places < 0).all():
        raise DataError(
            f"none of the data's labels ({', '.join(theirs[:3])}, ...) is one of the model's "
            f"({', '.join(ours[:3])}, ...); name the classes as `limner inspect` shows them"
        )
    for place in np.flatnonzero(places < 0).tolist():
        log.warning("Counted as wrong: the class %s, which the model lacks", theirs[place])
    return places


def _letters(label: str) -> str:
    return re.sub(r"[\s_/:-]+", "", label.casefold())
