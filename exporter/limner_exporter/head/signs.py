"""How unlike the training images an image is. No one sign catches every kind of stranger."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from spox import Var

from limner.arrays import Floats
from limner_exporter.features.feature_map import FeatureMap
from limner_exporter.graph.tensors import floats, integers, op, squared_lengths
from limner_exporter.head.axes import Principal

FAMILIAR_AXES = 48
_VIEWS_AN_AXIS = 4  # the fewest
_SHRINKAGE = 1e-3  # of the covariance of the channels' totals


class Sign(enum.StrEnum):
    """Each is larger for a stranger image."""

    OUTSIDE_AXES = "outside the principal axes"  # shapes that no training image has
    ALONG_AXES = "far along the principal axes"  # familiar parts in an unfamiliar mix
    TOTALS = "unusual detector totals"  # another kind of texture: static, a photo, a drawing
    FAR = "far from every prototype"
    BRIGHT_BORDER = "bright border"  # a scene where an object was expected
    DARK_BORDER = "dark border"
    BLANK = "low contrast"
    NO_CLASS = "no class fits"  # the scores are far from one 1 among 0s


class Familiar(NamedTuple):
    """Linear views of the training images' centred features."""

    axes: Floats  # [feature, axis]: principal, and orthonormal
    variances: Floats  # [axis]
    totals: Floats  # [feature, channel]: to each channel's sum over the cells, whitened

    @classmethod
    def of(cls, features: Floats, principal: Principal, feature_map: FeatureMap) -> "Familiar":
        leading = principal.leading(np.clip(len(features) // _VIEWS_AN_AXIS, 2, FAMILIAR_AXES))
        count = len(feature_map.channels)
        summing = np.eye(count, dtype=np.float32).repeat(features.shape[1] // count, axis=0)
        covariance = np.atleast_2d(np.cov(features @ summing, rowvar=False))
        covariance += np.eye(count) * (_SHRINKAGE * covariance.trace() / count + 1e-6)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        return cls(leading.axes, leading.variances, (summing @ whitening).astype(np.float32))


def signs(
    kinds: Sequence[Sign],
    familiar: Familiar,
    *,
    centred: Var,
    tones: Sequence[Var],
    closeness: Var,
    logits: Var,
) -> Var:
    """[N, kind]. Every sign is a linear sum of a few measures, so one product gives them all."""
    views = np.hstack([familiar.axes, familiar.totals])
    seen, along_row = op.matmul(centred, floats(views, "signs.views")), integers([1])
    capped = op.clip(logits, max=floats(1))  # a raised rare class may score more
    singles = {
        "length": squared_lengths(centred),
        "nearest": op.reduce_max(closeness, along_row),
        "winner": op.reduce_max(capped, along_row),
        "all_classes": squared_lengths(capped),
        **dict(zip(("border", "brightest", "darkest"), tones, strict=True)),
    }
    widths = {"axes": len(familiar.variances), "totals": familiar.totals.shape[1]}
    widths |= dict.fromkeys(singles, 1)
    sums: dict[Sign, dict[str, Floats | int]] = {
        Sign.OUTSIDE_AXES: {"length": 1, "axes": -1},
        Sign.ALONG_AXES: {"axes": 1 / familiar.variances},
        Sign.TOTALS: {"totals": 1},
        Sign.FAR: {"nearest": -1},
        Sign.BRIGHT_BORDER: {"border": 1},
        Sign.DARK_BORDER: {"border": -1},
        Sign.BLANK: {"darkest": 1, "brightest": -1},
        Sign.NO_CLASS: {"all_classes": 1, "winner": -2},  # |logits − one-hot|² − 1
    }
    mix = [
        np.concatenate([np.full(width, sums[kind].get(name, 0)) for name, width in widths.items()])
        for kind in kinds
    ]
    measures = op.concat([op.mul(seen, seen), *singles.values()], axis=1)
    return op.matmul(measures, floats(np.transpose(mix), "signs.mix"))
