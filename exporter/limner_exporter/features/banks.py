"""The detectors, as plain data: small named filters. `detectors` applies them."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from limner.arrays import Doubles
from limner.images.levels import LUMA

SMOOTH, SLOPE, BEND = np.array([[1.0, 2, 1], [-1, 0, 1], [-1, 2, -1]])
_CENTRE = np.array([0.0, 1, 0])
# Clockwise from the right, since rows count downwards: the eight neighbours of a pixel.
_RING = ((1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0), (0, 1), (0, 2))
_COMPASS = np.array([(column - 1, row - 1) for row, column in _RING])  # the steps (x, y) to them
_HUES = {"red": (1, -1, 0), "green": (-1, 1, 0), "blue": (-0.5, -0.5, 1), "yellow": (0.5, 0.5, -1)}

# Chosen on held-out training images of Fashion-MNIST.
_TEXTURE_GAIN = 3  # how early a component saturates
_INHIBITION = 0.18  # the share of all components that a pattern's match must exceed
_TEXTURE_WEIGHT = 0.28  # beside the shape detectors


@dataclass(frozen=True)
class ShapeBank:
    """The detectors are mix · (across ⋆ image + (down ⋆ image)⁺)⁺, where x⁺ = max(0, x).

    That mix is linear, so it can wait until the maps are pooled.
    """

    names: tuple[str, ...]
    across: Doubles  # [filter, channel, 1, 3]
    down: Doubles  # [filter, channel, 3, 1]
    mix: Doubles  # [detector, filter]


@dataclass(frozen=True)
class TextureBank:
    """The detectors are (mix · clip(filters ⋆ image, 0, 1))⁺."""

    names: tuple[str, ...]
    filters: Doubles  # [filter, channel, 3, 3]
    mix: Doubles  # [detector, filter]


Bank = ShapeBank | TextureBank


def gaussian(sigma: float) -> Doubles:
    """A normalised Gaussian cut at 3σ. For σ = 0 it is the identity."""
    radius = int(3 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    return np.asarray(weights / weights.sum())


def banded(taps: Doubles, size: int, margin: int = 0) -> Doubles:
    """[size + 2 · margin, size]: correlates a line with `taps`, its ends repeated."""
    places = np.arange(-margin, size + margin)
    matrix = np.zeros((len(places), size))
    for offset, tap in enumerate(taps, start=-(len(taps) // 2)):
        matrix[places + margin, (places + offset).clip(0, size - 1)] += tap
    return matrix


def shape_bank(colour: bool) -> ShapeBank:
    """Edges in eight directions, thin lines and brightness; in colour, four hues as well."""
    names = [
        *(f"edge {45 * step}°" for step in range(8)),
        *(
            f"{tone} {way} line"
            for way in ("vertical", "horizontal")
            for tone in ("bright", "dark")
        ),
        "brightness",
    ]
    lines, nothing = np.array([BEND, -BEND]) / 2, np.zeros((2, 3))
    across = _on_brightness(
        [*np.outer(_COMPASS[:, 0], SLOPE), *lines, *nothing, _CENTRE / 2], colour
    )
    down = _on_brightness([*np.outer(_COMPASS[:, 1], SLOPE), *nothing, *lines, nothing[0]], colour)
    if colour:
        names += _HUES
        hues = np.multiply.outer(list(_HUES.values()), _CENTRE)
        across, down = np.concatenate([across, hues]), np.concatenate([down, 0 * hues])
    mix = scipy.linalg.block_diag(_compass_mix(), np.eye(len(names) - 8))
    return ShapeBank(tuple(names), across[:, :, None], down[..., None], mix)


def _compass_mix() -> Doubles:
    """Splits a gradient between its two neighbouring compass directions, with no angle.

    Each step (x, y) of the compass responds with (x·gx + (y·gy)⁺)⁺. Those responses and the parts
    are all linear between neighbouring directions, so a mix that is right in the eight is exact.
    """
    (x, y), (gx, gy) = _COMPASS.T[..., None], _COMPASS.T
    responses = np.maximum(0, x * gx + np.maximum(0, y * gy))  # [step, direction]
    mix: Doubles = np.hypot(gx, gy)[:, None] * np.linalg.inv(responses)
    return mix


def texture_bank(colour: bool) -> TextureBank:
    """Fine patterns, each matched against a pixel's 3 x 3 patch whatever its contrast.

    The filters are the patch's eight cosine components, with either sign. They saturate early, so
    faint weave counts as much as a strong outline. A pattern responds with its match to those
    components less a share of their total, so only close matches fire.
    """
    waves = [wave / np.linalg.norm(wave) for wave in (np.ones(3), SLOPE, BEND)]
    orders = [(down, across) for down in range(3) for across in range(3)][1:]
    # Fine components are weak in natural images; weighting by order evens them out.
    components = np.array([(i + j) * np.outer(waves[i], waves[j]) for i, j in orders])
    patterns = _patterns()
    match = np.tensordot(np.array(list(patterns.values())), components, axes=([1, 2], [1, 2]))
    match /= np.linalg.norm(match, axis=1, keepdims=True)
    filters = _on_brightness([*_TEXTURE_GAIN * components, *-_TEXTURE_GAIN * components], colour)
    mix = _TEXTURE_WEIGHT * (np.hstack([match, -match]) - _INHIBITION)
    return TextureBank(tuple(patterns), filters, mix)


def _patterns() -> dict[str, Doubles]:
    def patch(*neighbours: int, centre: int = 1) -> Doubles:
        lit: Doubles = centre * np.outer(_CENTRE, _CENTRE)
        for neighbour in neighbours:
            lit[_RING[neighbour % 8]] = 1
        return lit

    shapes = {
        **{f"step {45 * i}°": patch(i - 1, i, i + 1, centre=0) for i in range(0, 8, 2)},
        **{f"thread {45 * i}°": patch(i, i + 4) for i in range(4)},
        **{f"corner {45 * i}°": patch(i - 1, i, i + 1) for i in range(1, 8, 2)},
    }
    tones = {"bright": 1, "dark": -1}
    return {
        f"{tone} {name}": sign * lit for name, lit in shapes.items() for tone, sign in tones.items()
    }


def _on_brightness(filters: list[Doubles], colour: bool) -> Doubles:
    channels = LUMA if colour else np.ones(1)
    return np.array([np.multiply.outer(channels, kernel) for kernel in filters])
