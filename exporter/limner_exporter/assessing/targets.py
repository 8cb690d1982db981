"""For each target error, the setting that meets it and the share of images then answered."""

import math
from typing import Any

import numpy as np

from limner.arrays import Indices
from limner.results.prediction import Outcome
from limner_exporter.assessing.answers import Answers
from limner_exporter.assessing.quality import fewest_for_target, share, threshold_for_error

_TARGETS = 0.1, 0.05, 0.02, 0.01, 0.005, 0.001
_MOST_DIGITS = 7  # that a float32 near 1 has


def target_table(answers: Answers, rows: Indices, groups: Indices | None) -> list[dict[str, Any]]:
    """`min_confidence` is None where no setting can promise the target with 95% confidence."""
    is_eligible = answers.has(Outcome.ANSWERED) | answers.has(Outcome.UNSURE)
    # The images of a group are not independent, so one speaks for each.
    sample = rows if groups is None else rows[np.unique(groups[rows], return_index=True)[1]]
    sample, is_right = sample[is_eligible[sample]], answers.is_right
    table = []
    for target in _TARGETS:
        row: dict[str, Any] = dict.fromkeys(["min_confidence", "coverage", "error"])
        threshold = threshold_for_error(is_right[sample], answers.confidence[sample], target)
        if threshold is not None:
            setting = _rounded_up(threshold)
            is_answered = (is_eligible & (answers.confidence >= np.float32(setting)))[rows]
            error = share(~is_right[rows[is_answered]])
            row = {"min_confidence": setting, "coverage": share(is_answered), "error": error}
        has_enough = len(sample) >= fewest_for_target(target)
        table.append({"target_error": target, **row, "has_enough_images": has_enough})
    return table


def _rounded_up(threshold: float) -> float:
    """Short enough to type, with three figures of its distance from 1."""
    digits = min(_MOST_DIGITS, 2 - math.floor(math.log10(max(1 - threshold, 10**-_MOST_DIGITS))))
    return math.ceil(threshold * 10.0**digits) / 10.0**digits
