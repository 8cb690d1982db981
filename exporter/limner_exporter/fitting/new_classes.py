"""How a head treats a class that it has never seen, found by leaving classes out of its vote."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Indices
from limner_exporter.fitting.fit import Fit, Tuning
from limner_exporter.head.scoring import Readings
from limner_exporter.progress import quietly, stage

_MOST_REHEARSALS = 6  # with more classes, several are left out at once
_MOST_PROTOTYPES = 1000
_MOST_IMAGES = 4000
_MOST_VIEWS = 12_000


class Rehearsal(NamedTuple):
    """A small head that lacks some classes, and its readings of held-out images."""

    known: Readings
    known_classes: Indices  # as that head numbers them
    new: Readings
    new_classes: Indices


def rehearse(fit: Fit, tuning: Tuning, held_out: Floats, truth: Indices) -> list[Rehearsal]:
    """Empty for two classes: with one left out, there would be nothing to tell apart.

    These heads share the fit's embedding, and have fewer prototypes and views, so they cost little.
    """
    count = fit.training.classes.max() + 1
    if count < 3:
        return []
    owners, rng = fit.geometry.prototypes.classes, np.random.default_rng(fit.recipe.options.seed)
    thinned = fit.kept(-(-len(owners) // _MOST_PROTOTYPES))
    sample = fit.training.sample(max(count, _MOST_IMAGES), max(count, _MOST_VIEWS), rng)
    turns = rng.permutation(count) % _MOST_REHEARSALS
    rehearsals = []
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
        rehearsals.append(Rehearsal(known, numbers[truth[~is_new]], new, truth[is_new]))
    return rehearsals
