"""Perturbed copies of framed images: moved, noisy, compressed, blurred, mirrored, turned."""

import io
import math
from typing import NamedTuple

import numpy as np
import scipy.ndimage
from PIL import Image

from limner.arrays import Pixels
from limner.images.framing import Framing

_GROUP = 20  # images that share one draw, so that the work is done on whole arrays
_SHIFT = 1 / 14  # of the frame: 2 pixels in 28
_SHIFT_STEPS = (-1, -1, -0.5, 0, 0.5, 1, 1)

# Chosen on held-out training images, clean and disturbed.
_MOVED_SHARE = 0.75  # the rest are only degraded
_ALSO_DEGRADED_SHARE = 0.4
_WHOLE_PIXEL_SHARE = 0.85  # of the moves; they keep fine texture sharp
_TILT, _SHEAR, _DRIFT = 0.07, 0.03, 0.025  # deviations: radians, and shares of the frame
_ZOOM = (0.96, 1.08)
_NOISE = (2, 12)  # grey levels
_JPEG_QUALITY = (50, 95)
_BLUR = (0.4, 0.9)  # pixels
_ANY_ANGLE_SHARE = 0.12  # of turned copies; the rest are exact quarter turns


class Perturbation(NamedTuple):
    mirrored: float  # the share that is flipped left to right
    rotate: bool
    strength: float  # of tilts and stretches


def perturb(
    images: Pixels, framing: Framing, how: Perturbation, rng: np.random.Generator
) -> Pixels:
    """One copy of each image."""
    copies = np.empty_like(images)
    order = rng.permutation(len(images))
    for rows in np.array_split(order, max(min(len(order), 8), len(order) // _GROUP)):
        group = images[rows]
        if rng.random() < how.mirrored:
            group = group[:, :, ::-1]
        if how.rotate:
            group = turned(group, framing, int(rng.integers(4)))
            if rng.random() < _ANY_ANGLE_SHARE:
                group = _rotated(group, framing, rng.uniform(-45, 45))
        moves = rng.random() < _MOVED_SHARE
        if moves:
            group = _moved(group, framing, how.strength, rng)
        if not moves or rng.random() < _ALSO_DEGRADED_SHARE:
            group = _DEGRADATIONS[rng.integers(len(_DEGRADATIONS))](group, rng)
        copies[rows] = group
    return copies


def _moved(images: Pixels, framing: Framing, strength: float, rng: np.random.Generator) -> Pixels:
    size = np.array([framing.height, framing.width])
    if rng.random() < _WHOLE_PIXEL_SHARE / strength**2:
        reach = np.maximum(1, np.rint(size * _SHIFT))
        return warp(images, framing, np.eye(2), np.rint(rng.choice(_SHIFT_STEPS, 2) * reach))
    angle = rng.normal(0, _TILT * strength)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = np.eye(2) * rng.uniform(*_ZOOM) + rng.normal(0, _SHEAR * strength, (2, 2))
    return warp(images, framing, turn @ stretch, rng.normal(0, _DRIFT, 2) * size)


def _rotated(images: Pixels, framing: Framing, degrees: float) -> Pixels:
    """Bicubic, as `warp` would blur a fine texture into another."""
    height, width = framing.height, framing.width
    margin = math.ceil((math.hypot(height, width) - min(height, width)) / 2)
    margins = [(0, 0), (margin, margin), (margin, margin), (0, 0)][: images.ndim]
    if framing.mode == "scene":
        padded = np.pad(images, margins, "reflect")
    else:
        padded = np.pad(images, margins, constant_values=framing.background_level)
    box = margin, margin, margin + width, margin + height
    pictures = map(Image.fromarray, padded)
    return np.array([each.rotate(degrees, Image.Resampling.BICUBIC).crop(box) for each in pictures])


def turned(images: Pixels, framing: Framing, quarters: int, is_flipped: bool = False) -> Pixels:
    """The flip comes first. An oblong frame is framed again, as a turned picture would be."""
    images = np.rot90(images[:, :, ::-1] if is_flipped else images, quarters, axes=(1, 2))
    return images if images.shape[1:] == framing.shape else framing.frame_pixels(images)


def warp(images: Pixels, framing: Framing, matrix: np.ndarray, shift: np.ndarray) -> Pixels:
    """Bilinear. Beyond the frame an object has its background, and a scene its own reflection."""
    size = np.array([[framing.height], [framing.width]])
    places = np.indices((framing.height, framing.width)).reshape(2, -1) - (size - 1) / 2
    sources = matrix @ places + (size - 1) / 2 - shift[:, None]
    planes = np.moveaxis(images, 0, -1).astype(np.float32)  # a pixel's values lie together
    if framing.mode == "scene":
        sources = size - 1 - np.abs(size - 1 - np.abs(sources))
    padded = np.full(
        (framing.height + 3, framing.width + 3, *planes.shape[2:]),
        framing.background_level,
        np.float32,
    )
    padded[1:-2, 1:-2] = planes
    padded = padded.reshape(*padded.shape[:2], -1)
    (down, right), corner = np.modf(sources.clip(-1, size) + 1)
    row, column = corner.astype(int)
    warped = sum(
        padded[row + below, column + beside] * weight.astype(np.float32)[:, None]
        for below, row_weight in enumerate((1 - down, down))
        for beside, column_weight in enumerate((1 - right, right))
        if (weight := row_weight * column_weight).any()
    )
    return np.moveaxis(_pixels(warped).reshape(planes.shape), -1, 0)


def _noisy(images: Pixels, rng: np.random.Generator) -> Pixels:
    return _pixels(images + rng.standard_normal(images.shape, np.float32) * rng.uniform(*_NOISE))


def _compressed(images: Pixels, rng: np.random.Generator) -> Pixels:
    """One JPEG holds the whole group, each image starting on a block boundary."""
    margins = [(0, 0), (0, -images.shape[1] % 16), (0, 0), (0, 0)][: images.ndim]
    padded = np.pad(images, margins, "edge")
    strip = io.BytesIO()
    Image.fromarray(np.concatenate(padded)).save(
        strip, "JPEG", quality=int(rng.integers(*_JPEG_QUALITY))
    )
    return np.asarray(Image.open(strip)).reshape(padded.shape)[:, : images.shape[1]]


def _blurred(images: Pixels, rng: np.random.Generator) -> Pixels:
    sigma = rng.uniform(*_BLUR)
    return _pixels(scipy.ndimage.gaussian_filter(images, sigma, output=np.float32, axes=(1, 2)))


def _pixels(values: np.ndarray | int) -> Pixels:
    pixels: Pixels = np.rint(values).clip(0, 255).astype(np.uint8)
    return pixels


_DEGRADATIONS = (_noisy, _noisy, _noisy, _compressed, _compressed, _blurred)
