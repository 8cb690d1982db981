"""The detectors, as plain data: small named filters. `detectors` applies them."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from limner.arrays import Doubles

SMOOTH, SLOPE, BEND = np.array([[1.0, 2, 1], [-1, 0, 1], [-1, 2, -1]])
_CENTRE = np.array([0.0, 1, 0])
_LUMA = np.array([0.299, 0.587, 0.114])
# Clockwise from the right, since rows count downwards: the eight neighbours of a pixel.
_RING = ((1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0), (0, 1), (0, 2))

# Chosen on held-out training images of Fashion-MNIST.
_TEXTURE_GAIN = 3  # how early a component saturates
_INHIBITION = 0.18  # the share of all components that a pattern's match must exceed
_TEXTURE_WEIGHT = 0.28  # beside the shape detectors


@dataclass(frozen=True)
class Bank:
    """Detector d responds with max(0, Σ_f mix[d, f] · clip(filters[f] ⋆ image, 0, ceiling))."""

    kind: str
    names: tuple[str, ...]
    filters: Doubles  # [filter, channel, row, column]
    mix: Doubles  # [detector, filter]
    ceiling: float | None = None


def gaussian(sigma: float) -> Doubles:
    """A normalised Gaussian cut at 3σ. For σ = 0 it is the identity."""
    radius = int(3 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    return np.asarray(weights / weights.sum())


def shape_bank(colour: bool, smooth: float) -> Bank:
    """Edges in eight directions, thin lines and brightness; in colour, four hues as well."""
    across, down = np.outer(_CENTRE, SLOPE), np.outer(SLOPE, _CENTRE)
    steps = [(column - 1) * across + (row - 1) * down for row, column in _RING]
    lines = [
        sign * line / 2
        for line in (np.outer(_CENTRE, BEND), np.outer(BEND, _CENTRE))
        for sign in (1, -1)
    ]
    point = np.outer(_CENTRE, _CENTRE)
    names = [
        *(f"edge {45 * step}°" for step in range(8)),
        *(
            f"{tone} {way} line"
            for way in ("vertical", "horizontal")
            for tone in ("bright", "dark")
        ),
        "brightness",
    ]
    filters = _on_brightness([*steps, *lines, point / 2], colour)
    if colour:
        hues = {
            "red": (1, -1, 0),
            "green": (-1, 1, 0),
            "blue": (-0.5, -0.5, 1),
            "yellow": (0.5, 0.5, -1),
        }
        names += hues
        filters = np.concatenate([filters, np.multiply.outer(list(hues.values()), point)])
    mix = scipy.linalg.block_diag(_compass_mix(), np.eye(len(names) - 8))
    return Bank("shape", tuple(names), _smoothed(filters, smooth), mix)


def _compass_mix() -> Doubles:
    """Splits a gradient between its two neighbouring compass directions, with no angle.

    The filters give g⁺ = max(0, g) of the gradient along the step to each neighbour. The part
    along 0° is max(0, gx − |gy|), and that along 45° is √2 · min(gx, gy)⁺, which is
    √2 · (gx⁺ − (gx − gy)⁺)⁺. The other six are these two, turned.
    """
    straight = np.array([1, 0, -1, 0, 0, 0, -1, 0])
    diagonal = np.sqrt(2) * np.array([1, 0, 0, 0, 0, 0, 0, -1])
    return np.array([np.roll(row, turn) for turn in (0, 2, 4, 6) for row in (straight, diagonal)])


def texture_bank(colour: bool, smooth: float) -> Bank:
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
    return Bank("texture", tuple(patterns), _smoothed(filters, smooth), mix, ceiling=1)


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
    channels = _LUMA if colour else np.ones(1)
    return np.array([np.multiply.outer(channels, kernel) for kernel in filters])


def _smoothed(filters: Doubles, sigma: float) -> Doubles:
    """Smoothing and then filtering equals one pass with the smoothed filter."""
    blur: Doubles = scipy.linalg.convolution_matrix(gaussian(sigma), 3)
    return blur @ filters @ blur.T
