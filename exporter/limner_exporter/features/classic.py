"""The published recipe's features, with no Atan, no Mod and no map for each angle.

Edge map b is m · tent_b(t), for the gradient's magnitude m and its angle t in steps of 30°. A tent
is the second difference of three ramps max(0, t − k), and m · max(0, t − k) = max(0, m·t − k·m).
So one convolution of (m·t, m) gives every ramp, and as pooling is linear, the ramps can be
pooled first and mixed into tents afterwards, on 49 cells in place of 784 pixels.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from spox import Var

from limner.arrays import Doubles
from limner.errors import InvalidInputError
from limner_exporter.choosing.framings import cells, framings
from limner_exporter.choosing.judge import Judge
from limner_exporter.choosing.survey import Survey
from limner_exporter.features.banks import SLOPE, SMOOTH, banded, gaussian
from limner_exporter.features.feature_map import Choice, Detected, FeatureMap
from limner_exporter.graph.tensors import floats, op, reshape, sizes_of, unit_rows
from limner_exporter.head.geometry import Standardised
from limner_exporter.options import Options
from limner_exporter.recipe import Preset
from limner_exporter.views.copying import symmetric_views

_SIZE, _CELL = (28, 28), 4
_KNOTS = np.arange(-3, 3)
# atan(r) = 90° · r / (q + a + b / (q + c)), where q = √(1 + r²). Fitted to within 1e-5 radians.
_ATAN_TERMS = 0.636384, -0.092275, 0.408626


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
        polar = op.concat(_polar(gx, gy), axis=2)
        abreast = 1 if self.cell % 2 else 2  # pixels of one cell, whose 16 ramps fill a vector
        window = [self.cell, self.cell // abreast]
        pooled = op.average_pool(_ramps(polar, abreast), kernel_shape=window, strides=window)
        features = unit_rows(op.flatten(_tents(pooled, abreast)))
        return self.from_cells(features, _tents(_ramps(polar, 1), 1))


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
        rows = op.matmul(pixels, floats(banded(right, width).T, "sobel.along_rows"))
        return op.matmul(floats(banded(down, height), "sobel.along_columns"), rows)

    return correlate(along, across), correlate(across, along)


def _polar(gx: Var, gy: Var) -> tuple[Var, Var, Var]:
    """m·t / 3, m and |gx·gy|, with t from -3 to 3 steps."""
    gx = op.add(gx, floats(1e-10))  # keeps the tangent finite
    tangent, width = op.div(gy, gx), op.abs(gx)
    secant = op.sqrt(op.add(op.mul(tangent, tangent), floats(1)))
    a, b, c = map(floats, _ATAN_TERMS)
    quarter_turns = op.div(tangent, op.add(op.add(secant, a), op.div(b, op.add(secant, c))))
    magnitude = op.add(op.mul(width, secant), floats(255e-6))
    return op.mul(magnitude, quarter_turns), magnitude, op.mul(width, op.abs(gy))


def _ramps(polar: Var, abreast: int) -> Var:
    """m · max(0, t − k) for each knot, then m and |gx·gy|, for pixels in 0..1.

    `polar` has its three planes one under another: as channels, each would cost a pass. The result
    has 16 channels, 8 for each of the pixels `abreast`.
    """
    weights = np.array([*([3, -knot, 0] for knot in _KNOTS), [0, 1, 0], [0, 0, 1]])
    weights = weights / [255, 255, 255**2]
    kernel = np.einsum("pc,rw->prwc", np.eye(2, abreast), weights).reshape(16, 1, 3, abreast)
    height = sizes_of(polar)[1] // 3
    return op.relu(
        op.conv(polar, floats(kernel, "ramps"), dilations=[height, 1], strides=[1, abreast])
    )


def _tents(ramps: Var, abreast: int) -> Var:
    """Mixes ramps into the six edge maps and the corner map, averaging the pixels `abreast`."""
    angles = np.arange(-3, 4)
    ramp_values = np.vstack([np.maximum(0, angles - _KNOTS[:, None]), np.ones(7)])
    tent_values = angles % 6 == np.arange(6)[:, None]
    mix = scipy.linalg.block_diag(np.rint(tent_values @ np.linalg.inv(ramp_values)), 1)
    return op.relu(op.conv(ramps, floats(np.tile(mix / abreast, 2)[..., None, None], "tents")))
