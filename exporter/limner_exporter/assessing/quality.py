"""How good a set of predictions is, and which threshold makes it good enough."""

import math

import numpy as np

from limner.arrays import Doubles, Floats
from limner.model.card import HeldOutRecord

Flags = np.ndarray[tuple[int, ...], np.dtype[np.bool_]]

_BINS = 15
_RISK = 0.05  # that a promised error rate is not met
_GROWTH = 1.03  # in the number of answers, from one threshold tried to the next
_RESTART = 4  # likewise, from one run of thresholds to the next


def summarise(is_right: Flags, is_answered: Flags, confidence: Floats) -> HeldOutRecord:
    counts, confidences, accuracies = reliability(is_right, confidence)
    return {
        "images": len(is_right),
        "accuracy": share(is_right) or 0.0,
        "coverage": share(is_answered) or 0.0,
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


def share(flags: Flags) -> float | None:
    """None where there is no data."""
    return round(float(flags.mean()), 6) if len(flags) else None


def fewest_for_target(target: float) -> int:
    """How many answers, all right, can show an error rate of at most `target`."""
    return math.ceil(math.log(_RISK) / math.log1p(-target))


def threshold_for_error(is_right: Flags, confidence: Floats, target: float) -> float | None:
    """The least min_confidence that keeps wrong answers to `target`, with 95% confidence.

    Give independent images that are not UNFAMILIAR. Trying every threshold would pass some by
    luck. So they are tried from the surest down, with an exact binomial test, until one fails.
    As one early mistake would end that run, a few runs start further down, and share the risk.
    """
    from scipy.special import bdtr  # slow to import, and seldom needed

    order = np.argsort(-confidence, kind="stable")
    sorted_confidence, wrong = confidence[order].astype(np.float64), np.cumsum(~is_right[order])
    total, fewest = len(order), fewest_for_target(target)
    if total < fewest:
        return None
    runs = 1 + int(math.log(total / fewest, _RESTART))
    first = min(total, math.ceil(math.log(_RISK / runs) / math.log1p(-target)))
    passed = []
    for run in range(runs):
        count = min(total, first * _RESTART**run)
        while True:
            threshold = sorted_confidence[count - 1]
            count = int(np.searchsorted(-sorted_confidence, -threshold, "right"))  # with its ties
            if bdtr(wrong[count - 1], count, target) > _RISK / runs:
                break
            passed.append(float(threshold))
            if count == total:
                break
            count = min(total, math.ceil(count * _GROWTH))
    return min(passed, default=None)
