"""Fits a recipe: on folds, to tune and calibrate it, and then on every image."""

from typing import NamedTuple

from limner.arrays import Indices
from limner.model.card import HeldOutRecord
from limner_exporter.choosing.folds import MANY_IMAGES, held_out_folds
from limner_exporter.fitting.calibrating import Calibrator, Rule
from limner_exporter.fitting.fit import Fit, Tuning
from limner_exporter.fitting.settling import settle
from limner_exporter.fitting.tuning import tunings
from limner_exporter.fitting.validating import validate
from limner_exporter.head.scoring import Head
from limner_exporter.recipe import Recipe
from limner_exporter.views.training_set import TrainingSet

_ENOUGH_HELD_OUT = 800  # groups
_ENOUGH_FOR_A_PROMISE = 5000


class Trained(NamedTuple):
    """All that was fitted."""

    head: Head
    exemplars: Indices
    tuning: Tuning
    rule: Rule
    held_out: HeldOutRecord


def train(training: TrainingSet, recipe: Recipe) -> Trained:
    options = recipe.options
    calibrator = Calibrator(recipe.preset.signs, training.views.least_contrast)
    enough = _ENOUGH_FOR_A_PROMISE if options.target_error else _ENOUGH_HELD_OUT
    folds = held_out_folds(training.classes, training.groups, enough, options.seed)
    if not folds:
        fit, tuning = Fit(training, recipe), tunings(recipe)[0]
        rule = calibrator.guess(fit.head(tuning).read(training.originals()).logits)
        figures: HeldOutRecord = {"images": 0}
        if options.target_error:
            figures["target"] = {"error": options.target_error, "is_met": False}
        return _trained(fit, tuning, rule, figures)
    validation, fit = validate(training, folds, recipe)
    if len(folds) == 1 and len(training) >= MANY_IMAGES:
        fit.add(training.only(folds[0]))  # these few would barely move the rest
    else:
        del fit
        fit = Fit(training, recipe)
    return _trained(fit, validation.tuning, *settle(validation, calibrator, options.target_error))


def _trained(fit: Fit, tuning: Tuning, rule: Rule, held_out: HeldOutRecord) -> Trained:
    exemplars = fit.geometry.exemplars[fit.kept(tuning.thinning)]
    return Trained(fit.head(tuning), exemplars, tuning, rule, held_out)
