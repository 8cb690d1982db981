"""The weighted vote's one linear solve: Nyström kernel ridge regression."""

from dataclasses import replace

import numpy as np
import scipy.linalg
import scipy.sparse
from spox import Var

from limner.arrays import Floats, Indices
from limner_exporter.fitting.geometry import Geometry
from limner_exporter.fitting.views import Views
from limner_exporter.graph.features import detect
from limner_exporter.graph.head import Prototypes, Weights
from limner_exporter.graph.running import Runner
from limner_exporter.progress import stage
from limner_exporter.recipe import Recipe

_ORIGINAL_SHARE = 0.4  # of an image's weight; its copies share the rest


def mutual_kernel(prototypes: Prototypes) -> Floats:
    """The kernel between each pair of prototypes, with no rounding."""
    exact, centres = replace(prototypes, are_unit=False), prototypes.centres.T
    return Runner(lambda z: exact.kernel(z, exact.dots(z)), np.float32, centres.shape[1:])(centres)


class NormalEquations:
    """Sums for the least-squares fit of one-hot classes: min |W(K·a + b − Y)|² + λ · aᵀ·Kμμ·a.

    They can be added to, so held-out images join the fit after they have served their purpose.
    """

    def __init__(self, geometry: Geometry, recipe: Recipe, class_sizes: Indices) -> None:
        embedding, prototypes = geometry.embedding, geometry.prototypes
        count = len(prototypes.classes)

        def from_images(images: Var) -> Var:
            z = embedding(embedding.centred(detect(images, recipe).features))
            return prototypes.kernel(z, prototypes.dots(z))

        self.kernel = Runner(from_images, np.uint8, recipe.framing.shape)
        self._penalty = mutual_kernel(prototypes)
        self._penalty /= self._penalty.diagonal().mean() / 4  # so that λ suits either head
        # Halfway to equal classes: a rare class can win, and the priors still count.
        self._class_weights = np.sqrt(class_sizes.mean() / class_sizes)
        self._centre: Floats | None = None
        self._gram = np.zeros((count, count))  # the upper triangle only
        self._moments = np.zeros((len(class_sizes), count))
        self._class_totals = np.zeros(len(class_sizes))

    def add(self, views: Views) -> None:
        for chunk in stage("Summing the vote", views.chunks(), views.chunk_count):
            kernel, classes = self.kernel(chunk.images), views.classes[chunk.rows]
            weights = self._class_weights[classes]
            if views.copies:
                share = max(1 / (1 + views.copies), _ORIGINAL_SHARE * min(1, 3 / views.copies))
                weights = (
                    2 * weights * np.where(chunk.is_original, share, (1 - share) / views.copies)
                )
            roots = np.sqrt(weights, dtype=np.float32)
            if self._centre is None:  # without the large common part, float32 products suffice
                self._centre = kernel.mean(axis=0)
            kernel -= self._centre
            kernel *= roots[:, None]
            self._gram += scipy.linalg.blas.ssyrk(1, kernel.T, lower=True).T
            shape = len(self._class_totals), len(classes)
            self._moments += (
                scipy.sparse.csr_array((roots, (classes, np.arange(len(classes)))), shape) @ kernel
            )
            self._class_totals += np.bincount(classes, weights, len(self._class_totals))

    def solve(self, regularisation: float, chosen: Indices) -> Weights:
        """The weights of the `chosen` prototypes, which must be in ascending order."""
        total, moments = self._class_totals.sum(), self._moments[:, chosen]
        mean, priors = moments.sum(axis=0) / total, self._class_totals / total
        targets = (moments - total * np.outer(priors, mean)).T
        # The jitter covers the rounding of the float32 sums. Near-identical prototypes need more.
        for jitter in (2e-5, 1e-3, 1e-1):
            system = self._gram[np.ix_(chosen, chosen)]
            system += regularisation * self._penalty[np.ix_(chosen, chosen)]
            system = scipy.linalg.blas.dsyr(-total, mean, a=system.T, lower=True, overwrite_a=True)
            system[np.diag_indices_from(system)] += (
                jitter * system.diagonal().mean() + 0.01 * regularisation
            )
            _, votes, failure = scipy.linalg.lapack.dposv(
                system, targets, lower=True, overwrite_a=True
            )
            if not failure:
                break
        assert not failure
        assert self._centre is not None
        offsets = priors - (mean + self._centre[chosen]) @ votes
        return Weights(votes.astype(np.float32), offsets.astype(np.float32))
