"""The framings and the head that suit networks. All were chosen on held-out training images."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from limner.errors import InvalidInputError
from limner_exporter.choosing.framings import cells, framings
from limner_exporter.choosing.survey import Survey
from limner_exporter.features.feature_map import Choice
from limner_exporter.features.network import Network, Size
from limner_exporter.head.geometry import OnSphere
from limner_exporter.head.signs import Sign
from limner_exporter.options import Options
from limner_exporter.recipe import Preset
from limner_exporter.views.cached import cached_views

_HEAD = OnSphere(axes=384, most_prototypes=4000, whitening=0.15, emphasis=0, epsilon_share=1.5)
_REGULARISATIONS = (0.1, 0.01, 1.0)
_SIGNS = tuple(sign for sign in Sign if sign is not Sign.TOTALS)
_MOST_OBLONG = 4  # a frame's longer side over its shorter
_CELL_LATITUDE = 1.5  # how far a cell's side may stray, so that small pictures keep their size


class Sight(NamedTuple):
    """The sizes that suit a network."""

    side: int  # of the squares that it was trained on; other shapes keep their area
    stride: int  # the sides that it takes are multiples of this
    cells: int  # along a side; Explain costs a pass for each cell
    only: Size | None = None


Maker = Callable[..., Network]  # takes the framing, the cell and `seen`


def choose(survey: Survey, options: Options, make: Maker, sight: Sight) -> Choice:
    if options.smooth:
        raise InvalidInputError("--smooth is for the detectors; a network has its own filters")
    size, cell = _frame(survey, options, sight)
    # Cutting an object out helps a drawing. A photo's background is part of what a network knows.
    mode = options.framing or ("scene" if survey.has_colour else None)
    framing = framings(survey, replace(options, framing=mode), [size])[0]
    network = make(framing, cell, seen=sight.only or _seen(size, options, sight))
    return Choice(network, bool(options.mirror), bool(options.rotate))


def _frame(survey: Survey, options: Options, sight: Sight) -> tuple[Size, int]:
    """The size and the cell: the pictures' own shape, and no more pixels than they have."""
    native = survey.height, survey.width
    is_small = math.prod(native) < sight.side**2
    if options.size or (sight.only and not is_small):
        size = options.size or sight.only
        assert size
        return size, _nearest_cell(size, sight, cells(size, options.cell))
    side = min(sight.side, max(math.sqrt(math.prod(native)), 2 * sight.cells))
    cell = options.cell or math.ceil(side / sight.cells)
    if is_small and survey.is_uniform:
        tiling = [c for c in range(2, min(native) + 1) if not (native[0] % c or native[1] % c)]
        nearest = options.cell or _nearest_cell(native, sight, tiling or [0])
        if nearest in tiling and 1 / _CELL_LATITUDE <= nearest / cell <= _CELL_LATITUDE:
            return native, cells(native, nearest)[0]
    size = _shaped(native, side, cell)
    return size, cells(size, cell)[0]


def _nearest_cell(size: Size, sight: Sight, tiling: list[int]) -> int:
    return min(tiling, key=lambda cell: abs(cell * sight.cells - math.sqrt(math.prod(size))))


def _seen(frame: Size, options: Options, sight: Sight) -> Size:
    side = math.sqrt(math.prod(frame))
    if not options.size and side < 0.9 * sight.side:
        return _shaped(frame, sight.side, sight.stride)
    height, width = (sight.stride * max(3, round(length / sight.stride)) for length in frame)
    return height, width


def _shaped(like: Size, side: float, step: int) -> Size:
    """Multiples of `step` with about the area of a square of `side`, and the shape of `like`."""
    stretch = math.sqrt(np.clip(max(like) / min(like), 1, _MOST_OBLONG))
    short = max(1, round(side / stretch / step))
    long = max(short, min(round(side * stretch / step), int((side / step) ** 2 / short + 0.1)))
    return (short * step, long * step) if like[0] <= like[1] else (long * step, short * step)


def network_presets(make: Maker, sight: Sight) -> dict[str, Preset]:
    chooser = partial(choose, make=make, sight=sight)
    balanced = Preset(chooser, cached_views, _HEAD, regularisations=_REGULARISATIONS, signs=_SIGNS)
    return {
        "balanced": balanced,
        "accurate": replace(balanced, layout=replace(_HEAD, most_prototypes=7200)),
    }
