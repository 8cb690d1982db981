"""The default feature map: banks of named detectors, averaged in cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from spox import Var

from limner.arrays import Doubles
from limner_exporter.choosing.framings import cells, framings, sized, sizes
from limner_exporter.choosing.judge import Judge
from limner_exporter.choosing.survey import Survey
from limner_exporter.features import classic
from limner_exporter.features.banks import (
    Bank,
    ShapeBank,
    TextureBank,
    banded,
    gaussian,
    shape_bank,
    texture_bank,
)
from limner_exporter.features.feature_map import Choice, Detected, FeatureMap
from limner_exporter.graph.tensors import floats, integers, op, reshape, sizes_of
from limner_exporter.head.geometry import OnSphere
from limner_exporter.options import Options
from limner_exporter.recipe import Preset
from limner_exporter.views.copying import perturbed_views

_CELL_FLOOR = 0.7  # of the mean cell's total: keeps an empty cell from amplifying its noise
_SMOOTHING = 1 / 32  # of the frame's side: the one σ that is tried
_DETAILED_SIDE, _DETAILED_CELLS = 96, (48, 24)

BankMakers = tuple[Callable[[bool], Bank], ...]
SHAPE: BankMakers = (shape_bank,)
SHAPE_AND_TEXTURE: BankMakers = (shape_bank, texture_bank)


@dataclass(frozen=True)
class Detectors(FeatureMap):
    name = "detectors"
    reach = 1

    object_banks: BankMakers = SHAPE  # a scene has no outline to go by, so it always gets both
    has_coarse: bool = False  # the same detectors again, on the frame at half its size

    @cached_property
    def banks(self) -> list[Bank]:
        makers = self.object_banks if self.framing.mode == "object" else SHAPE_AND_TEXTURE
        return [make(self.framing.colour) for make in makers]

    @property
    def channels(self) -> list[str]:
        names = [name for bank in self.banks for name in bank.names]
        return names + [f"coarse {name}" for name in names if self.has_coarse]

    def detect(self, pixels: Var) -> Detected:
        planes = self.planes(pixels)
        maps, shares = self._at_one_scale(planes, self.cell)
        if self.has_coarse:
            halved = op.average_pool(planes, kernel_shape=[2, 2], strides=[2, 2])
            coarse_maps, coarse_shares = self._at_one_scale(halved, self.cell // 2)
            maps = _joined((maps, op.resize(coarse_maps, scales=floats([1, 1, 2, 2]))))
            shares = _joined((shares, coarse_shares))
        return self.from_cells(op.flatten(op.sqrt(shares)), maps)

    def _at_one_scale(self, planes: Var, cell: int) -> tuple[Var, Var]:
        results = (
            _shapes(bank, planes, self.smooth, cell)
            if isinstance(bank, ShapeBank)
            else _textures(bank, planes, self.smooth, cell)
            for bank in self.banks
        )
        maps, pooled = zip(*results, strict=True)
        detectors = sum(len(bank.names) for bank in self.banks)
        return _joined(maps), _shares(_joined(pooled), detectors, self.grid[0] * self.grid[1])


def choose(survey: Survey, options: Options, object_banks: BankMakers) -> Choice:
    """The framing and the cell, then whether colour, detail, smoothing and turning pay."""
    judge = Judge(survey)
    best = judge.best(
        [
            Detectors(framing, cell, options.smooth or 0.0)
            for framing in framings(survey, options, sizes(survey, options))
            for cell in cells((framing.height, framing.width), options.cell)
        ]
    )
    if best.framing.colour and options.colour is None:
        best = judge.best([best, replace(best, framing=replace(best.framing, colour=False))])
    if best.framing.mode == "scene" and not (options.size or options.cell):
        best = judge.best([best, *_detailed(best, survey)])
    if options.smooth is None and not best.has_coarse:
        sigma = min(best.framing.height, best.framing.width) * _SMOOTHING
        best = judge.best([best, replace(best, smooth=sigma)])
    rotate = judge.turning_is_free(best) if options.rotate is None else options.rotate
    return Choice(replace(best, object_banks=object_banks), bool(options.mirror), rotate)


def _detailed(plain: Detectors, survey: Survey) -> Iterator[Detectors]:
    """For textures: a large frame in a few cells, seen at two scales."""
    for cell in _DETAILED_CELLS if survey.allows_side(_DETAILED_SIDE) else ():
        height, width = sized(survey, _DETAILED_SIDE, cell)
        framing = replace(plain.framing, height=height, width=width)
        yield replace(plain, framing=framing, cell=cell, has_coarse=True)


PRESETS = {
    "classic": classic.PRESET,
    "balanced": Preset(
        partial(choose, object_banks=SHAPE),
        partial(perturbed_views, fewest=2),
        OnSphere(axes=320, most_prototypes=3000),
    ),
    "accurate": Preset(
        partial(choose, object_banks=SHAPE_AND_TEXTURE),
        partial(perturbed_views, fewest=3),
        OnSphere(axes=384, most_prototypes=7200),
    ),
}


def _shapes(bank: ShapeBank, planes: Var, smooth: float, cell: int) -> tuple[Var, Var]:
    """The bank's maps, and their pooled values. ONNX Runtime makes each filtering one pass."""
    down = op.relu(_filtered(planes, bank.down, smooth, "shape.down"))
    responses = op.relu(op.add(_filtered(planes, bank.across, smooth, "shape.across"), down))
    mix = _in_blocks(bank.mix.T).T / 255
    return _mixed(responses, mix, "shape.mix"), _mixed(_pool(responses, cell), mix, "shape.mix")


def _textures(bank: TextureBank, planes: Var, smooth: float, cell: int) -> tuple[Var, Var]:
    """Likewise."""
    responses = _filtered(planes, bank.filters / 255, smooth, "texture.filters")
    maps = _mixed(op.clip(responses, floats(0), floats(1)), bank.mix, "texture.mix")
    return maps, _pool(maps, cell)


def _filtered(planes: Var, filters: Doubles, smooth: float, name: str) -> Var:
    """Borders are repeated. Smoothing is a banded matrix on either side, which does that too."""
    rows, columns = (side // 2 for side in filters.shape[2:])
    if smooth:
        (_, height, width), taps = sizes_of(planes), gaussian(smooth)
        along_rows = op.matmul(planes, floats(banded(taps, width, columns).T, "smoothing"))
        padded = op.matmul(floats(banded(taps, height, rows), "smoothing"), along_rows)
    else:
        padded = op.pad(planes, integers([0, 0, rows, columns] * 2), mode="edge")
    return op.conv(padded, floats(_in_blocks(filters), name))


def _mixed(maps: Var, mix: Doubles, name: str) -> Var:
    return op.relu(op.conv(maps, floats(mix[..., None, None], name)))


def _in_blocks(filters: Doubles) -> Doubles:
    """Adds zero filters up to a multiple of 8, without which ONNX Runtime is 8 times slower."""
    return np.concatenate([filters, np.zeros((-len(filters) % 8, *filters.shape[1:]))])


def _pool(maps: Var, cell: int) -> Var:
    """Each cell's average under a triangular window that reaches its neighbours' centres."""
    channels, margin = sizes_of(maps)[0], cell // 2
    offsets = np.arange(cell + 2 * margin) - (cell + 2 * margin - 1) / 2
    window = np.tile((1 - np.abs(offsets) / cell) / cell, (channels, 1, 1))
    down, across = (floats(np.expand_dims(window, axis), "cell_window") for axis in (3, 2))
    rows = op.conv(maps, down, group=channels, strides=[cell, 1], pads=[margin, 0] * 2)
    return op.conv(rows, across, group=channels, strides=[1, cell], pads=[0, margin] * 2)


def _shares(pooled: Var, detectors: int, cells: int) -> Var:
    """pooled / (its cell's total + 0.7 · the mean total), as [N, detector, cell]."""
    pooled = reshape(pooled, 0, detectors, cells)
    totals = op.matmul(floats(np.ones((1, detectors))), pooled)
    floored = op.matmul(totals, floats(np.eye(cells) + _CELL_FLOOR / cells, "cell_floor"))
    return op.div(pooled, op.add(floored, floats(1e-6)))


def _joined(parts: tuple[Var, ...]) -> Var:
    return op.concat(parts, axis=1) if len(parts) > 1 else parts[0]
