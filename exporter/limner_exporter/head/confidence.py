"""The one temperature that turns logits into calibrated probabilities."""

import numpy as np
import scipy.optimize

from limner.arrays import Doubles, Floats, Indices


def fit_sharpness(logits: Floats, classes: Indices) -> tuple[float, Doubles]:
    """The one temperature with the least log loss, and each image's loss under it."""
    gaps = (logits - logits.max(axis=1, keepdims=True)).astype(np.float64)
    # By Laplace's rule: a few right answers must not prove that none is ever wrong.
    doubt = 1 / (len(classes) + 2)
    targets = (1 - doubt) * gaps[np.arange(len(classes)), classes] + doubt * gaps.mean(axis=1)

    def losses(log_sharpness: float) -> Doubles:
        sharpness = np.exp(log_sharpness)
        return np.asarray(np.log(np.exp(sharpness * gaps).sum(axis=1)) - sharpness * targets)

    guess = -np.log(1e-6 - gaps.mean())
    bounds, precision = (guess - 4, guess + 5), {"xatol": 1e-3}
    best = scipy.optimize.minimize_scalar(
        lambda x: losses(x).mean(), bounds=bounds, options=precision
    ).x
    return float(np.exp(best)), losses(best)
