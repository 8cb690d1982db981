"""Lays one thumbnail over another, and measures what still differs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Floats, Pixels
from limner_exporter.choosing.copies.warps import (
    TURNS,
    blur,
    blur_within,
    disc,
    gradients,
    points,
    soften,
    unit,
    warp,
)

# A level's points a side, the blur that it sees through, the blur that it subtracts, and its steps.
_LEVELS = ((10, 2.3, 6.0, 5), (16, 1.1, 3.0, 3))
_DAMPING = 0.02
_LONGEST_STEP = 0.2
_LEAST_OVERLAP = 0.4  # of the disc; scraps of any two pictures can be made to match


class Alignment(NamedTuple):
    """A mismatch is one minus the correlation of two pictures' details."""

    warps: Floats  # [N, K, 3, 3]
    before: Floats  # [N, K]: the mismatch under the starting warps
    after: Floats


def align(pictures: Pixels, others: Pixels, starts: Floats) -> Alignment:
    """Fits `others` [N, K, n, n] to `pictures` [N, n, n] by affine warps, from `starts`.

    The method is inverse compositional Lucas-Kanade, coarse to fine.
    """
    shape = count, each = others.shape[:2]
    others = others.reshape(-1, *others.shape[2:])
    warps = starts = starts.reshape(-1, 3, 3)
    for side, fine, coarse, steps in _LEVELS:
        soft, moving = soften(pictures, fine), soften(others, fine)
        # Slopes taken on the coarse grid would be too gentle, and each step would overshoot.
        fixed, *slopes = (warp(plane, TURNS[:1], side)[0] for plane in (soft, *gradients(soft)))
        details, solver = _linearise(fixed, np.stack(slopes, axis=1), coarse)
        details = details.repeat(each, axis=0)
        for _ in range(steps):
            moved, weights = warp(moving, warps, side)
            errors = unit(_details(moved, coarse) * weights) - unit(details * weights)
            step = (errors.reshape(count, each, -1) @ solver).clip(-_LONGEST_STEP, _LONGEST_STEP)
            warps = warps - warps[..., :2] @ step.reshape(-1, 2, 3)
    before, after = (
        _mismatch(fixed.repeat(each, axis=0), *warp(moving, under, side), coarse).reshape(shape)
        for under in (starts, warps)
    )
    return Alignment(warps.reshape(*shape, 3, 3), before, after)


def distortion(warps: Floats, aspects: Floats, other_aspects: Floats) -> Floats:
    """How much more a warp stretches one way than the other: 0 for a crop, a tilt or a mirror.

    Thumbnails are squeezed square, so a copy may be undistorted in either shape.
    """
    (a, b), (c, d) = np.moveaxis(warps[..., :2, :2], (-2, -1), (0, 1))
    unsqueezed = _stretch(a * other_aspects / aspects, b * other_aspects, c / aspects, d)
    return np.minimum(_stretch(a, b, c, d), unsqueezed)


def _stretch(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """2 (σ₁ − σ₂) / (σ₁ + σ₂), for the singular values of [[a, b], [c, d]]."""
    turning, mirroring = np.hypot(a + d, c - b), np.hypot(a - d, c + b)
    ratio: Floats = 2 * np.minimum(turning, mirroring) / (np.maximum(turning, mirroring) + 1e-6)
    return ratio


def _details(pictures: Floats, coarse: float) -> Floats:
    return (pictures - blur(pictures, coarse)) * disc(pictures.shape[-1])


def _linearise(fixed: Floats, slopes: Floats, coarse: float) -> tuple[Floats, Floats]:
    """The details, and the matrix [N, pixel, 6] from a change in them to the warp that makes it."""
    count, side = len(fixed), fixed.shape[-1]
    details = _details(fixed, coarse)
    slopes = slopes[:, :, None] * points(side).reshape(3, side, side)
    lengths = np.linalg.norm(details, axis=(1, 2), keepdims=True) + np.float32(0.1)
    effects = _details(slopes, coarse).reshape(count, 6, -1) / lengths
    direction = unit(details)[:, None]
    effects -= effects @ direction.mT * direction  # a change of contrast is no movement
    normal = effects @ effects.mT
    damping = _DAMPING * np.trace(normal, axis1=1, axis2=2) / 6 + np.float32(1e-3)
    normal += damping[:, None, None] * np.eye(6, dtype=np.float32)
    return details, effects.mT @ np.linalg.inv(normal)


def _mismatch(fixed: Floats, moved: Floats, weights: Floats, coarse: float) -> Floats:
    shared = weights * disc(fixed.shape[-1])
    pair = _in_tones_of(moved, fixed, shared > 0), moved
    first, second = (unit((p - blur_within(p, shared, coarse)) * shared) for p in pair)
    overlaps = shared.sum(axis=(1, 2)) >= _LEAST_OVERLAP * disc(fixed.shape[-1]).sum()
    mismatch: Floats = (1 - np.einsum("ij,ij->i", first, second) * overlaps).clip(0, 1)
    return mismatch


def _in_tones_of(models: Floats, pictures: Floats, is_shared: NDArray[np.bool_]) -> Floats:
    """Gives each picture its model's histogram, since brightening burns out highlights."""
    tones, own = (np.where(is_shared, p, -1).reshape(len(p), -1) for p in (models, pictures))
    toned = np.empty_like(own)
    np.put_along_axis(toned, own.argsort(axis=1), np.sort(tones, axis=1), axis=1)
    return toned.reshape(pictures.shape)
