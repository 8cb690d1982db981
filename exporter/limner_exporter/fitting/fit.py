"""One fit of a head to a training set, from which each tuning's head follows cheaply."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Indices
from limner_exporter.fitting.allowances import fit_allowances
from limner_exporter.head.geometry import Geometry
from limner_exporter.head.ridge import NormalEquations, with_rare_classes_raised
from limner_exporter.head.scoring import Head
from limner_exporter.recipe import Recipe
from limner_exporter.views.training_set import TrainingSet


class Tuning(NamedTuple):
    regularisation: float | None  # None under the nearest vote
    thinning: int = 1  # keep every so-many-th prototype of each class


class Fit:
    def __init__(self, training: TrainingSet, recipe: Recipe, geometry: Geometry | None = None):
        self.training, self.recipe, options = training, recipe, recipe.options
        self.geometry = geometry or recipe.preset.layout.fit(
            training, options.prototypes, recipe.vote, options.seed
        )
        self._equations, self._distinct_images = None, training.distinct_images()
        if recipe.vote == "weighted":
            sizes = training.class_sizes()
            self._equations = NormalEquations(
                self.geometry.embedding, self.geometry.prototypes, sizes
            )
            self._equations.add(training)

    def add(self, more: TrainingSet) -> None:
        """Fits the vote to further images too. The embedding and the prototypes stay."""
        if self._equations:
            self._equations.add(more)

    def kept(self, thinning: int) -> Indices:
        owners = self.geometry.prototypes.classes
        ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
        return np.flatnonzero(ranks % thinning == 0)

    def head(self, tuning: Tuning) -> Head:
        kept, weights = self.kept(tuning.thinning), None
        if self._equations and tuning.regularisation:
            solved = self._equations.solve(tuning.regularisation, kept)
            weights = with_rare_classes_raised(solved, self._distinct_images)
        embedding, prototypes, _, familiar = self.geometry.only(kept)
        signs = self.recipe.preset.signs
        return Head(embedding, prototypes, weights, familiar, signs, self._allowances)

    @cached_property
    def _allowances(self) -> Floats | None:
        """They do not depend on the vote."""
        embedding, prototypes, _, familiar = self.geometry
        plain = Head(embedding, prototypes, None, familiar, self.recipe.preset.signs)
        return fit_allowances(plain, self.training)
