"""A short vector for each thumbnail, which changes little when it is brightened, cropped or tilted.

Its axes are those along which the data's own pictures differ most from each other, relative to how
each differs from a jittered copy of itself: one generalised eigenproblem.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from limner.arrays import Floats, Indices, Pixels
from limner_exporter.choosing.copies.warps import TURNS, blur, disc, gradients, soften, unit, warp

_AXES = 48
_SAMPLE = 512
_SIDE, _SIGMA = 16, 0.9
_GRID, _POOLING = 6, 2.7
_RIDGE = 0.01
_TILT, _CROP, _GAIN = np.radians(15), 0.8, 1.3  # the most that the jitter does
_CHUNK = 256


class Descriptors(NamedTuple):
    vectors: Floats  # [N, axis], of length 1
    turners: Floats  # [turn, axis, axis]: what each of TURNS does to a vector


def describe(grey: Pixels, rows: Indices, rng: np.random.Generator) -> Descriptors:
    sample = grey[np.resize(rng.permutation(rows), np.clip(len(rows), _SAMPLE // 4, _SAMPLE))]
    plain, jittered = (_turned_features(pictures) for pictures in (sample, _jitter(sample, rng)))
    mean = plain.mean(axis=(0, 1))
    plain, jittered = plain - mean, jittered - mean
    within = _scatter(plain - jittered)
    within += (_RIDGE * within.diagonal().mean() + 1e-6) * np.eye(len(within))
    axes = scipy.linalg.eigh(_scatter(plain), within)[1][:, -_AXES:].astype(np.float32)
    turned = np.concatenate([plain, jittered], axis=1) @ axes
    vectors = [
        unit((_features(soften(grey[chunk], _SIGMA, _SIDE)) - mean) @ axes)
        for chunk in np.split(rows, range(_CHUNK, len(rows), _CHUNK))
    ]
    return Descriptors(np.concatenate(vectors), np.linalg.pinv(turned[0], rtol=1e-4) @ turned)


def _features(soft: Floats) -> Floats:
    """Brightness, and edges in eight directions, each averaged over a grid of cells."""
    weights = disc(_SIDE)
    centred = soft - np.tensordot(soft, weights / weights.sum(), 2)[:, None, None]
    shaded = unit(centred * weights).reshape(soft.shape) * _SIDE
    x, y = gradients(centred)
    contrast = np.linalg.norm(centred * weights, axis=(1, 2), keepdims=True) + 1
    x, y = (slope * weights * (2 / contrast) for slope in (x, y))
    slopes = np.stack([x, y, (x + y) * 0.5**0.5, (x - y) * 0.5**0.5], axis=1)
    signed, total = blur(slopes, _POOLING, _GRID), blur(np.abs(slopes), _POOLING, _GRID)
    edges = np.sqrt(np.abs(np.concatenate([total + signed, total - signed], axis=1)) / 2)
    maps = np.concatenate([edges, blur(shaded, _POOLING / 2, _GRID)[:, None]], axis=1)
    return maps.reshape(len(soft), -1)


def _turned_features(pictures: Pixels) -> Floats:
    """[turn, N, feature]."""
    soft = soften(pictures, _SIGMA, _SIDE)
    return np.stack([_features(warp(soft, turn[None], _SIDE)[0]) for turn in TURNS])


def _jitter(pictures: Pixels, rng: np.random.Generator) -> Pixels:
    count, side = pictures.shape[:2]
    tilt, crop = rng.uniform(-_TILT, _TILT, count), rng.uniform(_CROP, 1, count)
    x, y = (1 - crop) * rng.uniform(-1, 1, (2, count))
    cos, sin = crop * np.cos(tilt), crop * np.sin(tilt)
    warps = np.stack([cos, -sin, x, sin, cos, y], axis=1, dtype=np.float32).reshape(count, 2, 3)
    moved = warp(pictures.astype(np.float32), warps, side)[0]
    jittered: Pixels = (
        (moved * _GAIN ** rng.uniform(-1, 1, (count, 1, 1))).clip(0, 255).astype(np.uint8)
    )
    return jittered


def _scatter(features: Floats) -> Floats:
    rows = features.reshape(-1, features.shape[-1])
    scatter: Floats = rows.T @ rows / len(rows)
    return scatter
