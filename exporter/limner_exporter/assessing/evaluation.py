"""Measures a model on labelled images that it was not built from."""

import os
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from limner.arrays import Indices
from limner.model.running import Model
from limner.results.prediction import Outcome
from limner_exporter.assessing.answers import Answers, answer
from limner_exporter.assessing.comparison import compare
from limner_exporter.assessing.quality import Flags, summarise
from limner_exporter.assessing.targets import target_table
from limner_exporter.datasets import Dataset, read_dataset
from limner_exporter.errors import DataError
from limner_exporter.progress import log

Source = str | os.PathLike[str]

HEADLINES = "accuracy", "coverage", "accuracy_when_answered", "calibration_error"

_FEW_COPIES = 0.05  # of the training images; so few move no bound by much


@dataclass(frozen=True)
class Evaluation:
    """An unreadable image counts as wrong, and as declined with no confidence."""

    source: str
    dataset: Dataset
    answers: Answers
    is_copy: Flags | None  # of a training image; None if the training data was not given
    old: Answers | None  # those of the model to compare with

    @cached_property
    def rows(self) -> Indices:
        """Those that are measured."""
        is_copy = False if self.is_copy is None else self.is_copy
        return np.flatnonzero(~(self.answers.is_trained_on | is_copy))

    def figures(self) -> dict[str, Any]:
        """As `--json` prints them. A share of no images is None."""
        answers, rows, model = self.answers, self.rows, self.answers.model
        confusion = self._confusion()
        classes, known = self._classes(confusion), len(model.labels)
        return {
            "model": model.name,
            "model_version": model.version,
            "data": self.source,
            "part": self.dataset.origin.part or None,
            "left_out": self._left_out(),
            **self._headlines(),
            "outcomes": {str(each): int(answers.has(each)[rows].sum()) for each in Outcome},
            "held_out": model.card.held_out,
            "thresholds": asdict(model.thresholds),
            "targets": target_table(answers, rows, self.dataset.groups),
            "classes": classes[:known],
            "lacking_classes": [row for row in classes[known:] if row["images"]],
            "confusion": confusion[:known].tolist(),
            "mistakes": [
                {"file": self.dataset.image_name(row), **answers.describe(row)}
                for row in self.mistakes().tolist()
            ],
            "unreadable": [
                {"file": self.dataset.image_name(row), "error": error}
                for row, error in sorted(answers.errors.items())
            ],
            "against": self.old and compare(answers, self.old, rows, self.dataset),
        }

    def mistakes(self) -> Indices:
        """The readable rows that were guessed wrong: answered first, and the surest first."""
        answers = self.answers
        rows = self.rows[(~answers.is_right & (answers.best_guess >= 0))[self.rows]]
        return rows[np.lexsort((-answers.confidence[rows], ~answers.has(Outcome.ANSWERED)[rows]))]

    def _left_out(self) -> dict[str, int | None]:
        """None for what could not be looked for."""
        answers, is_copy = self.answers, self.is_copy
        trained = int(answers.is_trained_on.sum())
        copies = len(self.dataset) - len(self.rows) - trained
        return {
            "training_images": trained if answers.knows_training_images else None,
            "near_copies": None if is_copy is None else copies,
        }

    def _headlines(self) -> dict[str, Any]:
        answers, rows = self.answers, self.rows
        if not len(rows):
            return {"images": 0} | dict.fromkeys(HEADLINES)
        is_answered = answers.has(Outcome.ANSWERED)
        return dict(summarise(answers.is_right[rows], is_answered[rows], answers.confidence[rows]))

    def _confusion(self) -> Indices:
        """[true class, best guess], of the readable images."""
        answers, shape = self.answers, (len(self.answers.labels), len(self.answers.model.labels))
        rows = self.rows[answers.best_guess[self.rows] >= 0]
        pairs = np.ravel_multi_index((answers.truth[rows], answers.best_guess[rows]), shape)
        return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)

    def _classes(self, confusion: Indices) -> list[dict[str, Any]]:
        answers, rows = self.answers, self.rows
        answered = Counter(answers.truth[rows[answers.has(Outcome.ANSWERED)[rows]]].tolist())
        guessed = dict(enumerate(confusion.sum(axis=0).tolist()))
        classes = []
        for place, (label, counts) in enumerate(zip(answers.labels, confusion, strict=True)):
            guesses = Counter({answers.labels[g]: int(counts[g]) for g in np.flatnonzero(counts)})
            images, right = guesses.total(), guesses.pop(label, 0)
            classes.append(
                {
                    "label": label,
                    "images": images,
                    "recall": _ratio(right, images),
                    "precision": _ratio(right, guessed.get(place, 0)),
                    "coverage": _ratio(answered[place], images),
                    "taken_for": dict(guesses.most_common()),
                }
            )
        return classes


def evaluate(
    model: Model,
    data: Source,
    *,
    against: Model | None = None,
    training_data: Source | None = None,
    **reading: Any,
) -> Evaluation:
    """With `training_data`, near-copies of its images are left out too.

    `reading` goes to `read_dataset`.
    """
    dataset = read_dataset(data, "test", **reading)
    training = None if training_data is None else read_dataset(training_data, "train", **reading)
    answers = answer(model, dataset)
    for row, error in sorted(answers.errors.items()):
        log.warning("Counted as wrong %s: %s", dataset.image_name(row), error)
    if len(answers.errors) == len(dataset):
        raise DataError(f"no image in {data} can be read")
    old = answer(against, dataset) if against else None
    is_copy = None if training is None else _near_copies(dataset, training)
    if against or _has_many_copies(model):
        dataset = _grouped(dataset)
    return Evaluation(os.fspath(data), dataset, answers, is_copy, old)


def _near_copies(dataset: Dataset, training: Dataset) -> Flags:
    from limner_exporter.choosing.copies import are_copies  # slow to import

    return are_copies(dataset.images, training.images)


def _has_many_copies(model: Model) -> bool:
    """Then so may its test data. Looking takes several times as long as the evaluation itself."""
    images = model.card.recipe["training_images"]
    return model.card.recipe.get("groups", images) < (1 - _FEW_COPIES) * images


def _grouped(dataset: Dataset) -> Dataset:
    """Six shots of one thing are one piece of evidence, for a promise or a comparison."""
    from limner_exporter.choosing.copies import find_groups

    return replace(dataset, groups=find_groups(dataset, seed=0))


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 6) if whole else None
