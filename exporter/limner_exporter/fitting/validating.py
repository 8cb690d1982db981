"""Fits on each fold's other images, and reads the fold with every tuning."""

from typing import NamedTuple

import numpy as np

from limner.arrays import Indices
from limner_exporter.fitting.fit import Fit, Tuning
from limner_exporter.fitting.new_classes import Rehearsal, pooled, rehearse
from limner_exporter.fitting.tuning import best_tuning, tunings
from limner_exporter.head.scoring import Readings
from limner_exporter.progress import quietly, stage
from limner_exporter.recipe import Recipe
from limner_exporter.views.training_set import TrainingSet


class Validation(NamedTuple):
    """The best tuning, and what its heads made of images that they were not fitted on."""

    tuning: Tuning
    readings: Readings
    truth: Indices
    groups: Indices
    rehearsals: list[Rehearsal]


def validate(training: TrainingSet, folds: list[Indices], recipe: Recipe) -> tuple[Validation, Fit]:
    """Also gives the last fold's fit."""
    trials: dict[Tuning, list[Readings]] = {tuning: [] for tuning in tunings(recipe)}
    fit, rehearsals = None, []
    for rows in folds if len(folds) < 2 else quietly(stage("Cross-validating", folds)):
        del fit  # its sums are large
        fit, held_out = Fit(training.without(rows), recipe), training.only(rows).originals()
        for tuning, parts in trials.items():
            parts.append(fit.head(tuning).read(held_out))
        rehearsals.append(rehearse(fit, tunings(recipe)[0], held_out, training.classes[rows]))
    assert fit is not None
    readings = {tuning: Readings.join(parts) for tuning, parts in trials.items()}
    rows = np.concatenate(folds)
    truth, groups = training.classes[rows], training.groups[rows]
    tuning = best_tuning(readings, truth)
    return Validation(tuning, readings[tuning], truth, groups, pooled(rehearsals)), fit
