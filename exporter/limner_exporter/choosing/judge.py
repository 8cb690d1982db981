"""Compares feature maps by the held-out loss of a small, exact model on a sample of the images."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import TypeVar

import numpy as np
import scipy.linalg

from limner.arrays import Doubles, Floats, Indices, Pixels
from limner.images.framing import Framing
from limner.images.preparing import prepare
from limner_exporter.choosing.folds import can_be_spared
from limner_exporter.choosing.survey import Survey
from limner_exporter.features.feature_map import FeatureMap, features_of
from limner_exporter.head.axes import Principal
from limner_exporter.head.clustering import rows_by_class
from limner_exporter.head.confidence import fit_sharpness
from limner_exporter.head.embedding import Projection
from limner_exporter.head.geometry import OnSphere
from limner_exporter.head.prototypes import Prototypes
from limner_exporter.progress import stage
from limner_exporter.views.perturbing import turned

_MIN_IMAGES = 20  # fewer cannot tell one candidate from another
_NO_COST = 0.01  # in log loss: about a third of a point of accuracy
_AXES = 200
_REGULARISATION = 0.1

Candidate = TypeVar("Candidate", bound=FeatureMap)


class Judge:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._is_judged = can_be_spared(survey.classes, survey.groups)
        self._can_tell = survey.classes.max() > 0 and self._is_judged.sum() >= _MIN_IMAGES
        self._framed = lru_cache(1)(self._frame)
        self._losses = lru_cache(None)(self._held_out_losses)
        # A small sample favours coarse cells more than the whole set will, so the larger the whole
        # set, the clearer a challenger's lead must be.
        self._errors_needed = 1 + np.log(survey.total / len(survey.classes))

    def best(self, candidates: Sequence[Candidate]) -> Candidate:
        """The first, unless another beats it by more than chance."""
        if len(candidates) == 1 or not self._can_tell:
            return candidates[0]
        losses = [self._losses(each) for each in stage("Choosing the settings", candidates)]
        winners = [
            (challenger.mean(), place)
            for place, challenger in enumerate(losses)
            if self._lead(challenger, losses[0]) > self._errors_needed
        ]
        return candidates[min(winners)[1] if winners else 0]

    def turning_is_free(self, feature_map: FeatureMap) -> bool:
        if not self._can_tell:
            return False
        framing, run = feature_map.framing, feature_map.runner()
        turns = (turned(self._framed(framing), framing, quarters) for quarters in range(4))
        return self.copies_are_free([features_of(run(images)) for images in turns])

    def copies_are_free(self, views: Sequence[Floats]) -> bool:
        """`views` holds the features of the survey's pictures, then those of each kind of copy."""
        if not self._can_tell:
            return False
        cost = self._losses_from(views).mean() - self._losses_from(views[:1]).mean()
        return bool(cost < _NO_COST)

    def _lead(self, losses: Doubles, others: Doubles) -> float:
        """In standard errors. Near-copies win and lose together, so a group counts once."""
        groups = np.unique(self._survey.groups[self._is_judged], return_inverse=True)[1]
        gains = others - losses
        scatter = np.bincount(groups, gains - gains.mean())
        return float(gains.sum() / (np.linalg.norm(scatter) + 1e-9))

    def _frame(self, framing: Framing) -> Pixels:
        return prepare(self._survey.pictures, framing).framed

    def _held_out_losses(self, feature_map: FeatureMap) -> Doubles:
        measurements = feature_map.runner()(self._framed(feature_map.framing))
        return self._losses_from([features_of(measurements)])

    def _losses_from(self, views: Sequence[Floats]) -> Doubles:
        """Kernel ridge regression with each image as a prototype.

        A kernel that is averaged over an image's views stands for training on them all.
        """
        survey, count = self._survey, len(views)
        principal = Principal.of(np.concatenate(views), _AXES)
        embed = Projection(principal.mean, principal.whitening(OnSphere.whitening)).runner()
        points = list(map(embed, views))
        prototypes = Prototypes(np.concatenate(points).T, np.zeros(0, int), bias=1, epsilon=1)
        kernels = (prototypes.kernel_of(z).reshape(len(z), count, -1).mean(1) for z in points)
        kernel = reduce(np.add, kernels) / count
        scores = held_out_scores(kernel, survey.classes, survey.groups)
        return fit_sharpness(scores[self._is_judged], survey.classes[self._is_judged])[1]


def held_out_scores(kernel: Floats, classes: Indices, groups: Indices) -> Floats:
    """Each image's scores under a ridge fit without its group, in closed form.

    With A = (K + λ)⁻¹, leaving out the rows g leaves the residuals A[g, g]⁻¹ · (A · Y)[g].
    """
    system = kernel + _REGULARISATION * np.eye(len(kernel), dtype=np.float32)
    inverse = scipy.linalg.inv(system, overwrite_a=True, check_finite=False)
    targets = np.eye(classes.max() + 1, dtype=np.float32)[classes]
    weights = inverse @ targets
    scores: Floats = targets - weights / inverse.diagonal()[:, None]
    for rows in rows_by_class(groups):
        if len(rows) > 1:
            residuals = np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
            scores[rows] = targets[rows] - residuals
    return scores
