"""Fits a recipe: on folds, to tune and calibrate it, and then on every image."""

from typing import NamedTuple

import numpy as np

from limner.arrays import Indices
from limner.model.card import HeldOutRecord
from limner_exporter.assessing.quality import share, summarise
from limner_exporter.choosing.folds import MANY_IMAGES, held_out_folds
from limner_exporter.fitting.calibrating import Calibrator, Rule
from limner_exporter.fitting.fit import Fit, Tuning
from limner_exporter.fitting.new_classes import Rehearsal, rehearse
from limner_exporter.fitting.tuning import best_tuning, tunings
from limner_exporter.head.scoring import Head, Readings
from limner_exporter.progress import quietly, stage
from limner_exporter.recipe import Recipe
from limner_exporter.views.training_set import TrainingSet

_ENOUGH_HELD_OUT = 800  # groups


class Trained(NamedTuple):
    """All that was fitted."""

    head: Head
    exemplars: Indices
    tuning: Tuning
    rule: Rule
    held_out: HeldOutRecord


class Validation(NamedTuple):
    """The best tuning, and what its heads made of images that they were not fitted on."""

    tuning: Tuning
    rows: Indices
    readings: Readings
    rehearsals: list[Rehearsal]


def train(training: TrainingSet, groups: Indices, recipe: Recipe) -> Trained:
    calibrator = Calibrator(recipe.preset.signs, training.views.least_contrast)
    folds = held_out_folds(training.classes, groups, _ENOUGH_HELD_OUT, recipe.options.seed)
    if not folds:
        fit, tuning = Fit(training, recipe), tunings(recipe)[0]
        rule = calibrator.guess(fit.head(tuning).read(training.originals()).logits)
        return _trained(fit, tuning, rule, {"images": 0})
    validation, fit = validate(training, folds, recipe)
    if len(folds) == 1 and len(training) >= MANY_IMAGES:
        fit.add(training.only(folds[0]))  # these few would barely move the rest
    else:
        del fit
        fit = Fit(training, recipe)
    truth = training.classes[validation.rows]
    rule = calibrator.calibrate(validation.readings, truth)
    return _trained(fit, validation.tuning, rule, _figures(validation.readings, truth, rule))


def validate(training: TrainingSet, folds: list[Indices], recipe: Recipe) -> tuple[Validation, Fit]:
    """Also gives the last fold's fit."""
    trials: dict[Tuning, list[Readings]] = {tuning: [] for tuning in tunings(recipe)}
    fit = None
    for rows in folds if len(folds) < 2 else quietly(stage("Cross-validating", folds)):
        del fit  # its sums are large
        fit, held_out = Fit(training.without(rows), recipe), training.only(rows).originals()
        for tuning, parts in trials.items():
            parts.append(fit.head(tuning).read(held_out))
    assert fit is not None
    readings = {tuning: Readings.join(parts) for tuning, parts in trials.items()}
    rows = np.concatenate(folds)
    tuning = best_tuning(readings, training.classes[rows])
    rehearsals = rehearse(fit, tuning, held_out, training.classes[folds[-1]])
    return Validation(tuning, rows, readings[tuning], rehearsals), fit


def _trained(fit: Fit, tuning: Tuning, rule: Rule, held_out: HeldOutRecord) -> Trained:
    exemplars = fit.geometry.exemplars[fit.kept(tuning.thinning)]
    return Trained(fit.head(tuning), exemplars, tuning, rule, held_out)


def _figures(readings: Readings, truth: Indices, rule: Rule) -> HeldOutRecord:
    decided = rule.calibration.decided(readings, rule.thresholds)
    is_right = readings.logits.argmax(axis=1) == truth
    figures = summarise(is_right, decided.is_answered, decided.confidence)
    figures["recall"] = [share(is_right[truth == c]) for c in range(readings.logits.shape[1])]
    return figures
