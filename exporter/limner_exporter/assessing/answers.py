"""What one model says of each image of a labelled data set."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Floats, Indices
from limner.cpus import available_cpus
from limner.images.preparing import prepare
from limner.model.running import Model
from limner.results.prediction import OUTCOMES, Outcome
from limner_exporter.assessing.quality import Flags
from limner_exporter.datasets import Dataset
from limner_exporter.errors import DataError
from limner_exporter.progress import log, stage
from limner_exporter.provenance import TrainingImages
from limner_exporter.threads import in_threads

_MOST_IMAGES_A_TASK, _MOST_PIXELS_A_TASK = 256, 16 * 224 * 224
_TASKS_A_CPU = 4  # at least, so that a few large photos keep every CPU busy too


@dataclass(frozen=True)
class Answers:
    """A row for each image of the data set. It keeps no frame, and nothing that grows by class."""

    model: Model
    labels: list[str]  # the model's, then those that only the data has
    truth: Indices  # in `labels`
    outcome: Indices
    best_guess: Indices  # -1 for an unreadable image, or one that it was trained on
    confidence: Floats
    is_trained_on: Flags
    errors: dict[int, str]  # by row
    knows_training_images: bool

    @property
    def is_right(self) -> Flags:
        return np.equal(self.best_guess, self.truth)

    @property
    def is_familiar(self) -> Flags:
        """Whether confidence alone decides if the image is answered."""
        return self.has(Outcome.ANSWERED) | self.has(Outcome.UNSURE)

    def has(self, outcome: Outcome) -> Flags:
        return np.equal(self.outcome, outcome.code)

    def describe(self, row: int) -> dict[str, Any]:
        guess = self.best_guess[row]
        return {
            "label": self.labels[self.truth[row]],
            "best_guess": self.labels[guess] if guess >= 0 else "",
            "confidence": round(float(self.confidence[row]), 6),
            "outcome": str(OUTCOMES[self.outcome[row]]),
        }


def answer(model: Model, dataset: Dataset) -> Answers:
    labels, truth = _truth(dataset, model.labels)
    training, framing, cpus = TrainingImages.of(model.file), model.framing, available_cpus()
    fitting = min(_MOST_IMAGES_A_TASK, _MOST_PIXELS_A_TASK // (framing.height * framing.width))
    step = max(1, min(fitting, len(dataset) // (cpus * _TASKS_A_CPU)))
    starts, errors = range(0, len(dataset), step), dict[int, str]()

    def columns(start: int) -> tuple[NDArray[Any], ...]:
        images = dataset.images[start : start + step]
        framed, failures = prepare(images, framing)
        errors.update((start + row, error) for row, error in failures.items())
        readable = [row for row in range(len(images)) if row not in failures]
        is_trained_on = np.zeros(len(images), bool)
        if training and readable:
            sources = [images[row] for row in readable] if failures else images
            is_trained_on[readable] = training.hold(sources, framed)
        # Training images are never measured, so they are not run, and get blank rows.
        blank = failures | dict.fromkeys(np.flatnonzero(is_trained_on).tolist(), "")
        results = model.run(framed[~is_trained_on[readable]]).with_unreadable(blank)
        best_guess = np.where(results.has(Outcome.UNREADABLE), -1, results.best_guess)
        return results.outcome, best_guess, results.confidence, is_trained_on

    parts = list(stage(f"Running {model.name}", in_threads(columns, starts), len(starts)))
    outcome, guess, confidence, is_trained_on = map(np.concatenate, zip(*parts, strict=True))
    return Answers(
        model, labels, truth, outcome, guess, confidence, is_trained_on, errors, bool(training)
    )


def _truth(dataset: Dataset, ours: list[str]) -> tuple[list[str], Indices]:
    places = _places(dataset.labels, ours)
    lacking = np.flatnonzero(places < 0)
    places[lacking] = len(ours) + np.arange(len(lacking))
    return ours + [dataset.labels[place] for place in lacking], places[dataset.classes]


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
    return places


def _letters(label: str) -> str:
    return re.sub(r"[\s_/:-]+", "", label.casefold())
