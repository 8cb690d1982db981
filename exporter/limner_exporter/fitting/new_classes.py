"""How a head treats a class that it has never seen, found by leaving classes out of its vote."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Indices
from limner_exporter.fitting.calibrating import Calibrator, Rule
from limner_exporter.fitting.fit import Fit, Tuning
from limner_exporter.head.scoring import Readings
from limner_exporter.progress import quietly, stage

_MOST_REHEARSALS = 6  # with more classes, several are left out at once
_MOST_PROTOTYPES = 750
_MOST_IMAGES = 4000
_MOST_VIEWS = 12_000
_FEW_ANSWERED = 0.1  # of a new class: there is then no need to decline more
_MANY_ANSWERED = 0.5  # if a wary rule still answers this many, it is not worth its cost


class Rehearsal(NamedTuple):
    """A small head that lacks some classes, and its readings of held-out images."""

    known: Readings
    known_classes: Indices  # as that head numbers them
    new: Readings
    new_classes: Indices


class Wariness(NamedTuple):
    is_worth_it: bool
    answered: float  # of a new class's images, averaged over the classes


def rehearse(fit: Fit, tuning: Tuning, held_out: Floats, truth: Indices) -> dict[int, Rehearsal]:
    """Empty for two classes: with one left out, there would be nothing to tell apart.

    These heads share the fit's embedding, and have fewer prototypes and views, so they cost little.
    """
    count = fit.training.classes.max() + 1
    if count < 3:
        return {}
    owners, rng = fit.geometry.prototypes.classes, np.random.default_rng(fit.recipe.options.seed)
    thinned = fit.kept(-(-len(owners) // _MOST_PROTOTYPES))
    turns = rng.permutation(count) % _MOST_REHEARSALS  # the same in every fold
    sample = fit.training.sample(max(count, _MOST_IMAGES), _MOST_VIEWS, rng)
    rehearsals = {}
    for turn in quietly(stage("Leaving classes out", np.unique(turns).tolist())):
        is_known = turns != turn
        is_new, numbers = ~is_known[truth], np.cumsum(is_known) - 1
        if is_new.all() or not is_new.any():
            continue
        training = sample.only(sample.rows[is_known[sample.classes[sample.rows]]])
        geometry = fit.geometry.only(thinned[is_known[owners[thinned]]])
        smaller = Fit(replace(training, classes=numbers[training.classes]), fit.recipe, geometry)
        readings = smaller.head(tuning._replace(thinning=1)).read(held_out)
        known, new = readings.rows(~is_new), readings.rows(is_new)
        rehearsals[turn] = Rehearsal(known, numbers[truth[~is_new]], new, truth[is_new])
    return rehearsals


def pooled(by_fold: list[dict[int, Rehearsal]]) -> list[Rehearsal]:
    """One rehearsal for each set of classes left out, over all the folds."""

    def joined(parts: list[Rehearsal]) -> Rehearsal:
        known, known_classes, new, new_classes = zip(*parts, strict=True)
        return Rehearsal(
            Readings.join(known),
            np.concatenate(known_classes),
            Readings.join(new),
            np.concatenate(new_classes),
        )

    turns = sorted({turn for fold in by_fold for turn in fold})
    return [joined([fold[turn] for fold in by_fold if turn in fold]) for turn in turns]


def weigh_wariness(rehearsals: list[Rehearsal], calibrator: Calibrator) -> Wariness:
    """Whether declining a few more known images would stop most of a new class."""
    plain, wary = [], []
    for rehearsal in rehearsals:
        rule = calibrator.calibrate(rehearsal.known, rehearsal.known_classes)
        plain += _answered_by_class(rehearsal, rule)
        wary += _answered_by_class(rehearsal, calibrator.wary(rule, rehearsal.known))
    is_worth_it = bool(np.mean(plain) > _FEW_ANSWERED and np.mean(wary) < _MANY_ANSWERED)
    return Wariness(is_worth_it, round(float(np.mean(wary if is_worth_it else plain)), 4))


def _answered_by_class(rehearsal: Rehearsal, rule: Rule) -> list[float]:
    is_answered, classes = rule.decided(rehearsal.new).is_answered, rehearsal.new_classes
    return [is_answered[classes == each].mean() for each in np.unique(classes)]
