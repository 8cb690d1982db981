"""How unlike the training images an image is. No one sign catches every kind of stranger."""

from dataclasses import dataclass

import numpy as np
from spox import Var

from limner.arrays import Floats
from limner.images.framing import Framing
from limner.images.locating import border_points
from limner_exporter.graph.tensors import floats, integers, op, squared_lengths

SIGNS = (
    "outside the principal axes",  # shapes that no training image has
    "far along the principal axes",  # familiar parts in an unfamiliar mix
    "unusual detector totals",  # another kind of texture: static, a smooth photo, a drawing
    "far from every prototype",
    "bright border",  # a scene where an object was expected
    "dark border",
    "low contrast",  # blank
)


@dataclass(frozen=True)
class Familiar:
    """Linear views of the training images' centred features."""

    axes: Floats  # [feature, axis]: principal, and orthonormal
    variances: Floats  # [axis]
    totals: Floats  # [feature, detector]: to each detector's sum over the cells, whitened


@dataclass(frozen=True)
class SignScale:
    """strangeness = max over the signs of (sign − usual) · weight"""

    usual: Floats
    weights: Floats

    def of(self, signs: Floats) -> Floats:
        """Strangeness, for choosing its threshold."""
        largest: Floats = ((signs - self.usual) * self.weights).max(axis=1)
        return largest


def signs(pixels: Var, centred: Var, closeness: Var, familiar: Familiar, framing: Framing) -> Var:
    """[N, sign], in the order of SIGNS. Each is larger for a stranger image."""
    views = op.matmul(centred, floats(np.hstack([familiar.axes, familiar.totals])))
    flat, along_row = op.flatten(pixels), integers([1])
    measures = [
        op.mul(views, views),
        squared_lengths(centred),
        op.reduce_max(closeness, along_row),
        op.matmul(flat, floats(_border_mean(framing))),
        op.reduce_max(flat, along_row),
        op.reduce_min(flat, along_row),
    ]
    # Every sign is a linear sum of those measures.
    axes, totals = len(familiar.variances), familiar.totals.shape[1]
    mix = np.zeros((len(SIGNS), axes + totals + 5))
    length, nearest, border, brightest, darkest = range(axes + totals, axes + totals + 5)
    mix[0, :axes], mix[0, length] = -1, 1
    mix[1, :axes] = 1 / familiar.variances
    mix[2, axes : axes + totals] = 1
    mix[3, nearest] = -1
    mix[4:6, border] = 1, -1
    mix[6, [brightest, darkest]] = -1, 1
    return op.matmul(op.concat(measures, axis=1), floats(mix.T))


def strangeness(all_signs: Var, scale: SignScale) -> Var:
    """[N]: 0 for a usual image, and 1 where a sign is as large as in 1% of held-out images."""
    scaled = op.mul(op.sub(all_signs, floats(scale.usual)), floats(scale.weights))
    return op.reduce_max(scaled, integers([1]), keepdims=0)


def _border_mean(framing: Framing) -> Floats:
    points = border_points(framing.height, framing.width)
    weights = np.bincount(points, minlength=framing.height * framing.width)
    weights = weights.repeat(3 if framing.colour else 1)
    mean: Floats = (weights / weights.sum()).astype(np.float32)[:, None]
    return mean
