"""Blurs and warps batches of small, square, grey pictures.

Only the disc inside a picture counts, since tilting a copy fills its corners with black. A warp is
a 3 x 3 matrix from a point (x, y, 1) of the result to one of the picture; both span -1 to 1.
"""

from functools import cache

import numpy as np

from limner.arrays import Floats, Pixels

_RADIUS = 0.97  # of the disc
_RIM = 0.16  # over which its weight falls to nothing

# The eight ways to mirror and quarter-turn a square. The first leaves it as it is.
TURNS: Floats = np.array(
    [np.diag([x, y, 1])[axes] for axes in ([0, 1, 2], [1, 0, 2]) for x in (1, -1) for y in (1, -1)],
    np.float32,
)


def blur(pictures: Floats, sigma: float, side: int | None = None) -> Floats:
    """[..., n, n] to [..., side, side]. `sigma` is in 32nds of the picture's width."""
    matrix = _gaussian(pictures.shape[-1], side or pictures.shape[-1], sigma)
    across = pictures.reshape(-1, pictures.shape[-1]) @ matrix.T
    return matrix @ across.reshape(*pictures.shape[:-1], len(matrix))


def blur_within(pictures: Floats, weights: Floats, sigma: float, side: int | None = None) -> Floats:
    """A blur into which nothing of weight 0 leaks."""
    return blur(pictures * weights, sigma, side) / blur(weights + np.float32(1e-7), sigma, side)


def soften(pictures: Pixels, sigma: float, side: int | None = None) -> Floats:
    """The disc, blurred, and its rim carried outwards."""
    is_inside = np.ceil(disc(pictures.shape[-1]))
    return blur_within(pictures.astype(np.float32), is_inside, sigma, side)


def warp(pictures: Floats, warps: Floats, side: int) -> tuple[Floats, Floats]:
    """The pictures under one warp or one each, as [N, side, side]; and their discs' weights."""
    count, width = len(pictures), pictures.shape[-1]
    x, y = warps[:, 0] @ points(side), warps[:, 1] @ points(side)
    weights = _disc_weight(x, y)
    x, y = ((width / 2 * z + (width - 1) / 2).clip(0, width - 1.001) for z in (x, y))
    left, top = np.floor(x), np.floor(y)
    corners = (top * width + left).astype(np.intp) + width**2 * np.arange(count)[:, None]
    a, b, c, d = (pictures.ravel()[step:].take(corners) for step in (0, 1, width, width + 1))
    x -= left
    upper, lower = a + (b - a) * x, c + (d - c) * x
    values = upper + (lower - upper) * (y - top)
    return values.reshape(count, side, side), weights.reshape(-1, side, side)


def gradients(pictures: Floats) -> tuple[Floats, Floats]:
    """The slopes along x and y."""
    side = pictures.shape[-1]
    slope = np.asarray(np.gradient(np.eye(side), 2 / side, axis=0), np.float32)
    return (pictures.reshape(-1, side) @ slope.T).reshape(pictures.shape), slope @ pictures


def unit(rows: Floats) -> Floats:
    """Each of a batch, flattened and scaled to length 1. A blank one stays near 0."""
    rows = rows.reshape(len(rows), -1)
    scaled: Floats = rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + np.float32(1e-3))[:, None]
    return scaled


@cache
def points(side: int) -> Floats:
    """The pixels' centres, as columns (x, y, 1)."""
    x, y = np.meshgrid(_centres(side), _centres(side))
    return np.stack([x.ravel(), y.ravel(), np.ones(side * side)]).astype(np.float32)


@cache
def disc(side: int) -> Floats:
    return _disc_weight(*points(side)[:2]).reshape(side, side)


def _disc_weight(x: Floats, y: Floats) -> Floats:
    weights: Floats = ((_RADIUS - np.sqrt(x * x + y * y)) / _RIM).clip(0, 1)
    return weights


def _centres(side: int) -> Floats:
    return np.linspace(1 / side - 1, 1 - 1 / side, side, dtype=np.float32)


@cache
def _gaussian(old: int, new: int, sigma: float) -> Floats:
    distances = 16 * (_centres(new)[:, None] - _centres(old)) / sigma
    weights = np.exp(-0.5 * np.minimum(distances**2, 50))  # any smaller would be slow subnormals
    matrix: Floats = weights / weights.sum(axis=1, keepdims=True)
    return matrix
