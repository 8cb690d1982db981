"""Chooses the regularisation and the number of prototypes on held-out images."""

from collections.abc import Mapping

from limner.arrays import Indices
from limner_exporter.fitting.fit import Tuning
from limner_exporter.head.confidence import fit_sharpness
from limner_exporter.head.scoring import Readings
from limner_exporter.recipe import Recipe

_THINNINGS = (2, 4)
_THINNING_LOSS = 1.02  # how much log loss a model of half the size is worth


def tunings(recipe: Recipe) -> list[Tuning]:
    """Those to try; the usual best comes first."""
    if recipe.vote == "nearest":
        return [Tuning(None)]
    given = recipe.options
    strengths = (given.regularisation,) if given.regularisation else recipe.preset.regularisations
    thinnings = () if given.prototypes else _THINNINGS
    return [*map(Tuning, strengths), *(Tuning(strengths[0], thinning) for thinning in thinnings)]


def best_tuning(readings: Mapping[Tuning, Readings], truth: Indices) -> Tuning:
    """The least log loss; or fewer prototypes, if they do as well."""
    loss = {t: fit_sharpness(each.logits, truth)[1].mean() for t, each in readings.items()}
    right = {t: (each.logits.argmax(axis=1) == truth).sum() for t, each in readings.items()}
    best = min(loss, key=loss.__getitem__)
    as_good = [
        t for t in loss if loss[t] <= _THINNING_LOSS * loss[best] and right[t] >= right[best]
    ]
    return max([best, *as_good], key=lambda tuning: tuning.thinning)
