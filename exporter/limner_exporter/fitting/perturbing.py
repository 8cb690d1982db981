"""Perturbed copies of framed images: shifted, tilted, noisy, compressed, blurred, mirrored."""

import io

import numpy as np
import scipy.ndimage
from PIL import Image

from limner.arrays import Pixels
from limner.images.framing import Framing

_GROUP = 20  # images that share one draw, so that the work is done on whole arrays
_SHIFT = 1 / 14  # of the frame: 2 pixels in 28
_SHIFT_STEPS = (-1, -1, -0.5, 0, 0.5, 1, 1)


def perturb(
    images: Pixels, framing: Framing, mirrored: float, strength: float, rng: np.random.Generator
) -> Pixels:
    """One copy of each image. `mirrored` is the share that is flipped left to right."""
    copies = np.empty_like(images)
    order = rng.permutation(len(images))
    for rows in np.array_split(order, max(min(len(order), 8), len(order) // _GROUP)):
        group = images[rows]
        if rng.random() < mirrored:
            group = group[:, :, ::-1]
        moves = rng.random() < 0.75
        if moves:
            group = _moved(group, framing, strength, rng)
        if not moves or rng.random() < 0.4:
            group = _DEGRADATIONS[rng.integers(len(_DEGRADATIONS))](group, rng)
        copies[rows] = group
    return copies


def _moved(images: Pixels, framing: Framing, strength: float, rng: np.random.Generator) -> Pixels:
    size = np.array([framing.height, framing.width])
    if rng.random() < 0.85 / strength**2:  # whole pixels, which keeps fine texture sharp
        reach = np.maximum(1, np.rint(size * _SHIFT))
        return warp(images, framing, np.eye(2), np.rint(rng.choice(_SHIFT_STEPS, 2) * reach))
    angle = rng.normal(0, 0.07 * strength)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = np.eye(2) * rng.uniform(0.96, 1.08) + rng.normal(0, 0.03 * strength, (2, 2))
    return warp(images, framing, turn @ stretch, rng.normal(0, 0.025, 2) * size)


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
    return _pixels(images + rng.standard_normal(images.shape, np.float32) * rng.uniform(2, 12))


def _compressed(images: Pixels, rng: np.random.Generator) -> Pixels:
    """One JPEG holds the whole group, each image starting on a block boundary."""
    margins = [(0, 0), (0, -images.shape[1] % 16), (0, 0), (0, 0)][: images.ndim]
    padded = np.pad(images, margins, "edge")
    strip = io.BytesIO()
    Image.fromarray(np.concatenate(padded)).save(strip, "JPEG", quality=int(rng.integers(50, 95)))
    return np.asarray(Image.open(strip)).reshape(padded.shape)[:, : images.shape[1]]


def _blurred(images: Pixels, rng: np.random.Generator) -> Pixels:
    sigma = rng.uniform(0.4, 0.9)
    return _pixels(scipy.ndimage.gaussian_filter(images, sigma, output=np.float32, axes=(1, 2)))


def _pixels(values: np.ndarray | int) -> Pixels:
    pixels: Pixels = np.rint(values).clip(0, 255).astype(np.uint8)
    return pixels


_DEGRADATIONS = (_noisy, _noisy, _noisy, _compressed, _compressed, _blurred)
