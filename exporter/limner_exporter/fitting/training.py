"""Fits a recipe: on folds, to tune and calibrate it, and then on every image."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from spox import Var

from limner.arrays import Floats, Indices, Pixels
from limner.model.card import Thresholds
from limner_exporter.datasets.dataset import ranks_in_class
from limner_exporter.fitting.calibrating import (
    calibrate,
    fit_familiar,
    fit_sharpness,
    guess_calibration,
)
from limner_exporter.fitting.geometry import Geometry, fit_geometry
from limner_exporter.fitting.ridge import NormalEquations
from limner_exporter.fitting.views import Views
from limner_exporter.graph.classifier import Calibration, Head, score
from limner_exporter.graph.head import Weights
from limner_exporter.graph.running import Runner
from limner_exporter.graph.strangeness import SIGNS
from limner_exporter.graph.tensors import op
from limner_exporter.progress import quietly, stage
from limner_exporter.recipe import Recipe

_ENOUGH_HELD_OUT = 800
_MOST_HELD_OUT = 6000
_MANY_IMAGES = 10_000
_REGULARISATIONS = (0.1, 0.01, 1.0)  # the usual best comes first
_THINNINGS = (2, 4)
_THINNING_LOSS = 1.02  # how much log loss a model of half the size is worth


class Tuning(NamedTuple):
    regularisation: float
    thinning: int = 1  # keep every so-many-th prototype of each class


class HeldOut(NamedTuple):
    rows: Indices
    logits: Floats
    signs: Floats


@dataclass(frozen=True)
class Trained:
    recipe: Recipe  # with what tuning chose
    head: Head
    exemplars: Indices
    calibration: Calibration
    thresholds: Thresholds
    held_out: HeldOut | None
    copies: int


def train(images: Pixels, classes: Indices, recipe: Recipe) -> Trained:
    views = Views.of(images, classes, recipe)
    tunings = _tunings(recipe)
    folds = held_out_folds(classes, recipe.seed)
    trials, fit = [], None
    for rows in folds if len(folds) < 2 else quietly(stage("Cross-validating", folds)):
        fit = _Fit(views.only(np.setdiff1d(views.rows, rows)))
        trials.append(fit.trial(rows, tunings))
    tuning = _best_tuning(trials, classes) if trials else tunings[0]

    if fit and fit.equations and len(images) >= _MANY_IMAGES:
        fit.equations.add(views.only(folds[0]))  # a tenth more images would barely move the rest
    else:
        del fit
        fit = _Fit(views)
    geometry = fit.geometry.keeping(_kept(fit.geometry, tuning))
    head = fit.head(tuning)

    least_contrast = int(np.ptp(images.reshape(len(images), -1), axis=1).min())
    held_out = None
    if trials:
        parts = [_assess(trial.heads[tuning], recipe, images, trial.rows) for trial in trials]
        held_out = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
        calibrated = calibrate(
            held_out.logits, held_out.signs, classes[held_out.rows], least_contrast
        )
    else:
        calibrated = guess_calibration(
            _assess(head, recipe, images, views.rows).logits, least_contrast
        )
    regularisation = tuning.regularisation if head.weights else None
    recipe = replace(recipe, prototypes=len(geometry.exemplars), regularisation=regularisation)
    return Trained(recipe, head, geometry.exemplars, *calibrated, held_out, views.copies)


def held_out_folds(classes: Indices, seed: int) -> list[Indices]:
    """Disjoint sets of rows, until enough are held out. Every class keeps an image to fit on.

    With five images a class or fewer, a fold leaves one image of each class out.
    """
    count = 5 if len(classes) < _MANY_IMAGES else max(10, len(classes) // _MOST_HELD_OUT)
    places = (ranks_in_class(classes, np.random.default_rng(seed)) + classes) % count
    can_spare = np.bincount(classes)[classes] > 1
    folds: list[Indices] = []
    for place in range(count if len(classes) < _MANY_IMAGES else 1):
        rows = np.flatnonzero(can_spare & (places == place))
        if len(rows) and sum(map(len, folds)) < _ENOUGH_HELD_OUT:
            folds.append(rows)
    return folds


class _Trial(NamedTuple):
    rows: Indices
    heads: dict[Tuning, Head]
    scores: dict[Tuning, Floats]


class _Fit:
    """The costly part of fitting, which every tuning shares."""

    def __init__(self, views: Views) -> None:
        self._views, recipe = views, views.recipe
        self.geometry, typical_features = fit_geometry(views)
        self._familiar = fit_familiar(typical_features, len(recipe.detectors))
        self.equations = None
        if recipe.vote == "weighted":
            self.equations = NormalEquations(self.geometry, recipe, np.bincount(views.classes))
            self.equations.add(views)

    def head(self, tuning: Tuning) -> Head:
        kept = _kept(self.geometry, tuning)
        weights = self.equations.solve(tuning.regularisation, kept) if self.equations else None
        return Head(
            self.geometry.embedding, self.geometry.keeping(kept).prototypes, weights, self._familiar
        )

    def trial(self, rows: Indices, tunings: list[Tuning]) -> _Trial:
        heads = {tuning: self.head(tuning) for tuning in tunings}
        scores = {}
        if self.equations and len(tunings) > 1:
            kernel = self.equations.kernel(self._views.images[rows])
            for tuning, head in heads.items():
                assert isinstance(head.weights, Weights)
                scores[tuning] = (
                    kernel[:, _kept(self.geometry, tuning)] @ head.weights.votes
                    + head.weights.offsets
                )
        return _Trial(rows, heads, scores)


def _tunings(recipe: Recipe) -> list[Tuning]:
    strengths = _REGULARISATIONS if recipe.regularisation is None else (recipe.regularisation,)
    if recipe.vote == "nearest":
        return [Tuning(0)]
    thinnings = () if recipe.prototypes else _THINNINGS
    return [*map(Tuning, strengths), *(Tuning(strengths[0], thinning) for thinning in thinnings)]


def _kept(geometry: Geometry, tuning: Tuning) -> Indices:
    owners = geometry.prototypes.classes
    return np.flatnonzero(
        (np.arange(len(owners)) - np.searchsorted(owners, owners)) % tuning.thinning == 0
    )


def _best_tuning(trials: list[_Trial], classes: Indices) -> Tuning:
    """The least held-out log loss; or fewer prototypes, if they do as well."""
    tunings = list(trials[0].heads)
    if len(tunings) == 1:
        return tunings[0]
    truth = np.concatenate([classes[trial.rows] for trial in trials])
    scores = {t: np.concatenate([trial.scores[t] for trial in trials]) for t in tunings}
    loss = {t: fit_sharpness(scores[t], truth)[1].mean() for t in tunings}
    right = {t: (scores[t].argmax(axis=1) == truth).sum() for t in tunings}
    best = min(tunings, key=loss.__getitem__)
    as_good = [
        t for t in tunings if loss[t] <= _THINNING_LOSS * loss[best] and right[t] >= right[best]
    ]
    return max([best, *as_good], key=lambda tuning: tuning.thinning)


def _assess(head: Head, recipe: Recipe, images: Pixels, rows: Indices) -> HeldOut:
    def outputs(images: Var) -> Var:
        scored = score(images, recipe, head)
        return op.concat([scored.logits, scored.signs], axis=1)

    both = Runner(outputs, np.uint8, recipe.framing.shape)(images[rows])
    return HeldOut(rows, both[:, : -len(SIGNS)], both[:, -len(SIGNS) :])
