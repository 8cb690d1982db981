"""How unlike the training images an image is. No one sign catches every kind of stranger."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from spox import Var

from limner.arrays import Floats
from limner_exporter.features.feature_map import FeatureMap
from limner_exporter.graph.tensors import floats, integers, op, sizes_of
from limner_exporter.head.axes import Principal
from limner_exporter.head.embedding import Embedding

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


class Signs(NamedTuple):
    """The signs as a sum of products, into which a scale and an offset fold at no cost."""

    products: list[tuple[Var, Floats]]  # measures [N, measure], and their mix [measure, sign]

    def scaled(self, usual: Floats | float = 0, weights: Floats | float = 1) -> Var:
        """[N, sign]: (sign − usual) · weight"""
        total = floats(-usual * weights, "signs.offsets")
        for measures, mix in self.products:
            total = op.gemm(measures, floats(mix * weights, "signs.mix"), total)
        return total


def signs(
    kinds: Sequence[Sign],
    familiar: Familiar,
    embedding: Embedding,
    *,
    centred: Var,
    tones: Sequence[Var],
    closeness: Var,
    logits: Var,
) -> Signs:
    """Every sign is a linear sum of a few measures, or of their squares."""
    views, along_row = np.hstack([familiar.axes, familiar.totals]), integers([1])
    seen = embedding.viewed(centred, views, "signs.views")
    capped = op.clip(logits, max=floats(1))  # a raised rare class may score more
    rooted = op.concat([centred, seen, capped], axis=1)
    squares = {
        "features²": len(familiar.axes),
        "axes²": len(familiar.variances),
        "totals²": familiar.totals.shape[1],
        "logits²": sizes_of(logits)[0],
    }
    singles = {
        "nearest": op.reduce_max(closeness, along_row),
        "winner": op.reduce_max(capped, along_row),
        **dict(zip(("border", "brightest", "darkest"), tones, strict=True)),
    }
    sums: dict[Sign, dict[str, ArrayLike]] = {
        Sign.OUTSIDE_AXES: {"features²": 1, "axes²": -1},
        Sign.ALONG_AXES: {"axes²": 1 / familiar.variances},
        Sign.TOTALS: {"totals²": 1},
        Sign.FAR: {"nearest": -1},
        Sign.BRIGHT_BORDER: {"border": 1},
        Sign.DARK_BORDER: {"border": -1},
        Sign.BLANK: {"darkest": 1, "brightest": -1},
        Sign.NO_CLASS: {"logits²": 1, "winner": -2},  # |logits − one-hot|² − 1
    }

    def mix(widths: dict[str, int]) -> Floats:
        return np.block(
            [
                [np.full(width, sums[kind].get(name, 0)) for name, width in widths.items()]
                for kind in kinds
            ]
        ).T

    return Signs(
        [
            (op.mul(rooted, rooted), mix(squares)),
            (op.concat(list(singles.values()), axis=1), mix(dict.fromkeys(singles, 1))),
        ]
    )
