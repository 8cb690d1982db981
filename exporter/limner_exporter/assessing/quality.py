"""How good a set of predictions is."""

import numpy as np

from limner.arrays import Doubles, Floats

Flags = np.ndarray[tuple[int, ...], np.dtype[np.bool_]]

_BINS = 15


def summarise(is_right: Flags, is_answered: Flags, confidence: Floats) -> dict[str, float]:
    counts, confidences, accuracies = reliability(is_right, confidence)
    return {
        "images": len(is_right),
        "accuracy": share(is_right),
        "coverage": share(is_answered),
        "accuracy_when_answered": share(is_right[is_answered]),
        "calibration_error": round(
            float(counts @ np.abs(confidences - accuracies) / counts.sum()), 6
        ),
    }


def reliability(is_right: Flags, confidence: Floats) -> tuple[Doubles, Doubles, Doubles]:
    """The size, mean confidence and accuracy of each occupied one of 15 equal bins."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    counts, confidences, rights = (
        np.bincount(bins, weights, _BINS).astype(float) for weights in (None, confidence, is_right)
    )
    used = counts > 0
    return counts[used], confidences[used] / counts[used], rights[used] / counts[used]


def share(flags: Flags) -> float:
    return round(float(flags.mean()), 6) if len(flags) else 0.0
