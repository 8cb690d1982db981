"""The framings and the head that suit networks. All were chosen on held-out training images."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from limner.errors import InvalidInputError
from limner_exporter.choosing.framings import MAX_GRID, cells, framings
from limner_exporter.choosing.judge import Judge
from limner_exporter.choosing.survey import Survey, steady_sample
from limner_exporter.features.feature_map import Choice, features_of
from limner_exporter.features.network import Network, Size
from limner_exporter.head.geometry import OnSphere
from limner_exporter.head.signs import Sign
from limner_exporter.options import Options
from limner_exporter.recipe import Preset
from limner_exporter.views.cached import Measurer, cached_views, symmetries_of

_HEAD = OnSphere(axes=384, most_prototypes=7200, whitening=0.15, emphasis=0, epsilon_share=1)
_REGULARISATIONS = (0.03, 0.003, 0.3)
_SIGNS = tuple(sign for sign in Sign if sign is not Sign.TOTALS)
_MOST_OBLONG = 4  # a frame's longer side over its shorter
_USUAL = 0.85, 1.02  # of a network's side: a frame within these is not resized again
_LEAST_STRIDES = 3
_CELL_LATITUDE = 1.5  # how far a cell's side may stray, so that small pictures keep their size


class Sight(NamedTuple):
    """The sizes that suit a network."""

    side: int  # of the squares that it was trained on; other shapes keep their area
    stride: int  # the sides that it takes are multiples of this
    cells: int  # along a side; Explain costs a pass for each cell
    only: Size | None = None  # the one size that it takes
    shrunk_side: int | None = None  # for large pictures, where resizing takes some of the time
    large_cell: int | None = None  # for those too, so that their frame is whole strides
    copies: int = 1  # of an image, at a pass each; --rotate asks for all three turns


Maker = Callable[..., Network]  # takes the framing, the cell and `seen`


def choose(survey: Survey, options: Options, make: Maker, sight: Sight) -> Choice:
    if options.smooth:
        raise InvalidInputError("--smooth is for the detectors; a network has its own filters")
    size, cell = _frame(survey, options, sight)
    # Cutting an object out helps a drawing. A photo's background is part of what a network knows.
    mode = options.framing or ("scene" if survey.has_colour else None)
    framing = framings(survey, replace(options, framing=mode), [size])[0]
    network = make(framing, cell, seen=sight.only or _seen(size, options, sight))
    if None not in (options.mirror, options.rotate):
        return Choice(network, bool(options.mirror), bool(options.rotate))
    judge, measure = Judge(survey), Measurer(network, options.provider)

    def is_free(mirror: bool, rotate: bool) -> bool:
        """The passes are cached, so those of the copies that are chosen serve the fit too."""
        symmetries = symmetries_of(mirror, rotate)[: 1 + sight.copies]
        values = measure(survey.sources, symmetries, "Trying flips and turns").values
        return judge.copies_are_free(list(features_of(values.astype(np.float32))))

    # An object may be a letter, and a sample of the classes may lack the one that mirrors it.
    is_scene = framing.mode == "scene"
    mirror = is_scene and is_free(True, False) if options.mirror is None else options.mirror
    rotate = is_free(mirror, True) if options.rotate is None else options.rotate
    return Choice(network, mirror, rotate)


def _frame(survey: Survey, options: Options, sight: Sight) -> tuple[Size, int]:
    """The size and the cell: the pictures' own shape, and no more pixels than they have."""
    native = survey.height, survey.width
    is_small = _side(native) < sight.side
    wanted = options.size or (native if is_small else sight.only)
    side = max(_side(wanted), 2 * sight.cells) if wanted else sight.side
    cell = options.cell or (None if wanted else sight.large_cell) or math.ceil(side / sight.cells)
    if wanted and (options.size or survey.is_uniform or not is_small):
        near = range(math.ceil(cell / _CELL_LATITUDE), int(cell * _CELL_LATITUDE) + 1)
        for other in [cell] if options.cell else sorted(near, key=lambda c: abs(c - cell)):
            if not any(length % other or length > MAX_GRID * other for length in wanted):
                return wanted, other
    size = _shaped(wanted or native, side if wanted else sight.shrunk_side or side, cell)
    return size, cells(size, cell)[0]


def _seen(frame: Size, options: Options, sight: Sight) -> Size:
    if not options.size:
        is_whole = not any(length % sight.stride for length in frame)
        is_usual = is_whole and _USUAL[0] <= _side(frame) / sight.side <= _USUAL[1]
        return frame if is_usual else _shaped(frame, sight.side, sight.stride)
    height, width = (
        sight.stride * max(_LEAST_STRIDES, round(length / sight.stride)) for length in options.size
    )
    return height, width


def _side(size: Size) -> float:
    """Of the square with the same area."""
    return math.sqrt(math.prod(size))


def _shaped(like: Size, side: float, step: int) -> Size:
    """Multiples of `step` with about the area of a square of `side`, and the shape of `like`."""
    stretch = math.sqrt(np.clip(max(like) / min(like), 1, _MOST_OBLONG))
    short = max(1, round(side / stretch / step))
    long = max(short, min(round(side * stretch / step), int((side / step) ** 2 / short + 0.1)))
    return (short * step, long * step) if like[0] <= like[1] else (long * step, short * step)


def network_presets(make: Maker, sight: Sight, most_prototypes: int = 4000) -> dict[str, Preset]:
    accurate = Preset(
        partial(choose, make=make, sight=sight),
        partial(cached_views, usual_copies=sight.copies),
        _HEAD,
        regularisations=_REGULARISATIONS,
        signs=_SIGNS,
        sample=steady_sample,
    )
    return {
        "balanced": replace(accurate, layout=replace(_HEAD, most_prototypes=most_prototypes)),
        "accurate": accurate,
    }
