"""For each target error, the setting that meets it and the share of images then answered."""

from typing import Any

import numpy as np

from limner.arrays import Doubles, Floats, Indices
from limner_exporter.assessing.answers import Answers
from limner_exporter.assessing.quality import Flags, share, threshold_for_error

_TARGETS = 0.1, 0.05, 0.02, 0.01, 0.005, 0.001
_MOST_DIGITS = 7  # that a float32 near 1 has


def target_table(answers: Answers, rows: Indices, groups: Indices | None) -> list[dict[str, Any]]:
    """A setting that `is_promised` meets its target with 95% confidence. Any other meets it on
    these images, and no more can be said. Where none does, `min_confidence` is None."""
    is_right, confidence = answers.is_right, answers.confidence
    eligible = rows[answers.is_familiar[rows]]
    # The images of a group are not independent, so one speaks for each.
    sample = eligible if groups is None else eligible[np.unique_all(groups[eligible]).indices]
    table, least = [], 0.0  # no unpromised setting is laxer than that of the row above
    for target in _TARGETS:
        promised = threshold_for_error(is_right[sample], confidence[sample], target)
        if promised is None:
            setting = _least_seen(is_right[eligible], confidence[eligible], target, least)
        else:
            setting = _rounded_up(np.array(promised)).item()
        least = setting or least
        answered = eligible[confidence[eligible] >= np.float32(setting or 0)]
        table.append(
            {
                "target_error": target,
                "min_confidence": setting,
                "coverage": None if setting is None else round(len(answered) / len(rows), 6),
                "error": None if setting is None else share(~is_right[answered]),
                "is_promised": promised is not None,
            }
        )
    return table


def _least_seen(is_right: Flags, confidence: Floats, target: float, least: float) -> float | None:
    """The least setting that meets the target here, with enough answers to expect a wrong one."""
    order = np.argsort(confidence)
    settings = np.unique(_rounded_up(confidence.astype(np.float64)).clip(least))
    declined = np.searchsorted(confidence[order], settings.astype(np.float32))
    wrong = np.r_[np.cumsum(~is_right[order][::-1])[::-1], 0][declined]
    met = settings[np.maximum(wrong, 1) <= target * (len(order) - declined)]
    return float(met[0]) if len(met) else None


def _rounded_up(thresholds: Doubles) -> Doubles:
    """Short enough to type, with three figures of the distance from 1."""
    distance = np.maximum(1 - thresholds, 10.0**-_MOST_DIGITS)
    scale = 10 ** np.minimum(_MOST_DIGITS, 2 - np.floor(np.log10(distance)))
    rounded: Doubles = np.ceil(thresholds * scale) / scale
    return rounded
