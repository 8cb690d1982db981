"""The published recipe's features, with no Atan, no Mod and no map for each angle.

Edge map b is m · tent_b(t), for the gradient's magnitude m and its angle t in steps of 30°. A tent
is the second difference of three ramps max(0, t − k), and m · max(0, t − k) = max(0, m·t − k·m).
So one 1 x 1 convolution of (m·t, m) gives every ramp, and as pooling is linear, the ramps can be
pooled first and mixed into tents afterwards, on 49 cells in place of 784 pixels.
"""

from dataclasses import dataclass, replace

import numpy as np
from spox import Var

from limner.arrays import Doubles
from limner.errors import InvalidInputError
from limner_exporter.choosing.framings import cells, framings
from limner_exporter.choosing.judge import Judge
from limner_exporter.choosing.survey import Survey
from limner_exporter.features.banks import SLOPE, SMOOTH, gaussian
from limner_exporter.features.feature_map import Choice, Detected, FeatureMap
from limner_exporter.graph.tensors import floats, op, reshape, unit_rows
from limner_exporter.head.geometry import Standardised
from limner_exporter.options import Options
from limner_exporter.recipe import Preset
from limner_exporter.views.copying import symmetric_views

_SIZE, _CELL = (28, 28), 4
_KNOTS = np.arange(-3, 3)
_ATAN_TERMS = 5  # good to 1e-5 radians


@dataclass(frozen=True)
class Classic(FeatureMap):
    name = "detectors"
    reach = 1

    @property
    def channels(self) -> list[str]:
        return [*(f"edge {30 * step}°" for step in range(6)), "corner"]

    def detect(self, pixels: Var) -> Detected:
        height, width = self.framing.shape
        gx, gy = sobel(reshape(pixels, 0, 1, height, width), height, width, self.smooth)
        ramps = _ramps(*_polar(gx, gy))
        pooled = op.average_pool(ramps, kernel_shape=[self.cell] * 2, strides=[self.cell] * 2)
        return self.from_cells(unit_rows(op.flatten(_tents(pooled))), _tents(ramps))


def choose(survey: Survey, options: Options) -> Choice:
    """The recipe fixes all but the framing."""
    if options.colour:
        raise InvalidInputError("the classic preset sees only grey; choose another for colour")
    size = options.size or _SIZE
    (cell,) = cells(size, options.cell or _CELL)
    candidates = [
        Classic(framing, cell, options.smooth or 0.0)
        for framing in framings(survey, replace(options, colour=False), [size])
    ]
    return Choice(Judge(survey).best(candidates), bool(options.mirror), bool(options.rotate))


PRESET = Preset(choose, symmetric_views, Standardised(prototypes_a_class=20), vote="nearest")


def sobel(pixels: Var, height: int, width: int, smooth: float = 0) -> tuple[Var, Var]:
    """gx and gy, borders repeated. Each is separable: a banded matrix on either side."""
    along, across = (np.convolve(gaussian(smooth), taps) for taps in (SMOOTH, SLOPE))

    def correlate(down: Doubles, right: Doubles) -> Var:
        rows = op.matmul(pixels, floats(_banded(right, width).T, "sobel.along_rows"))
        return op.matmul(floats(_banded(down, height), "sobel.along_columns"), rows)

    return correlate(along, across), correlate(across, along)


def _banded(taps: Doubles, size: int) -> Doubles:
    matrix = np.zeros((size, size))
    places = np.arange(size)
    for offset, tap in enumerate(taps, start=-(len(taps) // 2)):
        matrix[places, (places + offset).clip(0, size - 1)] += tap
    return matrix


def _polar(gx: Var, gy: Var) -> tuple[Var, Var, Var]:
    """m·t, m and gx·gy, with t from -3 to 3 steps.

    Modulo π, tan(angle / 2) = gx·gy / (|gx|·m + gx²). That lies within ±1, where a short polynomial
    gives its arctangent.
    """
    gx = op.add(gx, floats(1e-15))  # gives gx = 0 a sign, and keeps the divisor above 0
    product, gx_squared = op.mul(gx, gy), op.mul(gx, gx)
    magnitude = op.add(op.sqrt(op.add(gx_squared, op.mul(gy, gy))), floats(255e-6))
    half_tangent = op.div(product, op.add(op.mul(op.abs(gx), magnitude), gx_squared))
    return op.mul(magnitude, _steps_of(half_tangent)), magnitude, product


def _steps_of(half_tangent: Var) -> Var:
    """2 · atan(x) / 30°, as x · P(x²), by Horner's rule."""
    x = np.cos(np.linspace(0, np.pi / 2, 200))
    powers = np.arange(2 * _ATAN_TERMS - 1, 0, -2)
    fitted = np.linalg.lstsq(x[:, None] ** powers, np.arctan(x) * 12 / np.pi)[0]
    square, total = op.mul(half_tangent, half_tangent), floats(fitted[0])
    for coefficient in fitted[1:]:
        total = op.add(op.mul(total, square), floats(coefficient))
    return op.mul(total, half_tangent)


def _ramps(turned: Var, magnitude: Var, product: Var) -> Var:
    """m · max(0, t − k) for each knot, then m, then the two signs of gx·gy, for pixels in 0..1."""
    weights = np.array([*([1, -knot, 0] for knot in _KNOTS), [0, 1, 0], [0, 0, 1], [0, 0, -1]])
    weights = np.pad(weights / [255, 255, 255**2], [(0, 7), (0, 0)])  # 16 channels run fastest
    stacked = op.concat([turned, magnitude, product], axis=1)
    return op.relu(op.conv(stacked, floats(weights[..., None, None], "ramps")))


def _tents(ramps: Var) -> Var:
    """Mixes ramps into the six edge maps and the corner map."""
    angles = np.arange(-3, 4)
    ramp_values = np.vstack([np.maximum(0, angles - _KNOTS[:, None]), np.ones(7)])
    tent_values = angles % 6 == np.arange(6)[:, None]
    mix = np.zeros((7, 16))
    mix[:6, :7] = np.rint(tent_values @ np.linalg.inv(ramp_values))
    mix[6, 7:9] = 1
    return op.relu(op.conv(ramps, floats(mix[..., None, None], "tents")))
