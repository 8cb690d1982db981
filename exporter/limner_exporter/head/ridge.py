"""The weighted vote's one linear solve: Nyström kernel ridge regression."""

import numpy as np
import scipy.linalg
import scipy.sparse
from spox import Var

from limner.arrays import Doubles, Floats, Indices
from limner_exporter.graph.running import Runner
from limner_exporter.head.embedding import Embedding
from limner_exporter.head.prototypes import Prototypes, Weights
from limner_exporter.views.training_set import TrainingSet

_ORIGINAL_SHARE = 0.4  # of an image's weight, up to three copies; they share the rest
_IMAGE_WEIGHT = 2  # of an image and its copies together
_PENALTY_DIAGONAL = 4  # the penalty is scaled to this, so that λ suits either layout
_JITTERS = (2e-5, 1e-3, 1e-1)  # for the float32 sums' rounding; near-equal prototypes need more
_PLAIN_RIDGE = 0.01  # of λ, on the weights themselves
# Chosen on held-out training images, with a class cut to five among classes of hundreds.
_PLENTY = 50  # distinct images
_RAISE = 0.45


class NormalEquations:
    """Sums for the least-squares fit of one-hot classes: min |W(K·a + b − Y)|² + λ · aᵀ·Kμμ·a.

    They can be added to, so held-out images join the fit after they have served their purpose.
    """

    def __init__(self, embedding: Embedding, prototypes: Prototypes, class_sizes: Indices) -> None:
        count = len(prototypes.classes)

        def kernel(features: Var) -> Var:
            z = prototypes.precision.rows(embedding(embedding.centred(features)))
            return prototypes.kernel(z, prototypes.dots(z))

        self._kernel = Runner(kernel, np.float32, embedding.mean.shape)
        self._penalty = prototypes.kernel_of(prototypes.centres.T)
        self._penalty *= _PENALTY_DIAGONAL / self._penalty.diagonal().mean()
        # Halfway to equal classes: a rare class can win, and the priors still count.
        self._class_weights = np.sqrt(class_sizes.mean() / class_sizes)
        self._centre: Floats | None = None
        self._gram = np.zeros((count, count))  # the upper triangle only
        self._moments = np.zeros((len(class_sizes), count))
        self._class_totals = np.zeros(len(class_sizes))

    def add(self, training: TrainingSet) -> None:
        for features, rows, is_original in training.chunks("Summing the vote"):
            classes = training.classes[rows]
            weights = self._class_weights[classes] * _view_weights(is_original, training.copies)
            self.add_rows(self._kernel(features), classes, weights)

    def add_rows(self, kernel: Floats, classes: Indices, weights: Doubles) -> None:
        """Overwrites `kernel`."""
        roots = np.sqrt(weights, dtype=np.float32)
        if self._centre is None:  # without the large common part, float32 products suffice
            self._centre = kernel.mean(axis=0)
        kernel -= self._centre
        kernel *= roots[:, None]
        self._gram += scipy.linalg.blas.ssyrk(1, kernel.T, lower=True).T
        shape = len(self._class_totals), len(classes)
        members = scipy.sparse.csr_array((roots, (classes, np.arange(len(classes)))), shape)
        self._moments += members @ kernel
        self._class_totals += np.bincount(classes, weights, len(self._class_totals))

    def solve(self, regularisation: float, chosen: Indices) -> Weights:
        """The weights of the `chosen` prototypes, which must be in ascending order."""
        total, moments = self._class_totals.sum(), self._moments[:, chosen]
        mean, priors = moments.sum(axis=0) / total, self._class_totals / total
        targets = (moments - total * np.outer(priors, mean)).T
        for jitter in _JITTERS:
            system = self._gram[np.ix_(chosen, chosen)]
            system += regularisation * self._penalty[np.ix_(chosen, chosen)]
            system = scipy.linalg.blas.dsyr(-total, mean, a=system.T, lower=True, overwrite_a=True)
            system[np.diag_indices_from(system)] += (
                jitter * system.diagonal().mean() + _PLAIN_RIDGE * regularisation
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


def with_rare_classes_raised(weights: Weights, distinct_images: Indices) -> Weights:
    """A few images cover little of their class, so its new images score far less than 1."""
    plenty = min(_PLENTY, distinct_images.max())
    factors = np.maximum(1, plenty / distinct_images).astype(np.float32) ** _RAISE
    return Weights(weights.votes * factors, weights.offsets * factors)


def _view_weights(is_original: np.ndarray, copies: int) -> Doubles:
    if not copies:
        return np.ones(len(is_original))
    share = max(1 / (1 + copies), _ORIGINAL_SHARE * min(1, 3 / copies))
    return _IMAGE_WEIGHT * np.where(is_original, share, (1 - share) / copies)
