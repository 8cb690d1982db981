"""From pixels to named features: detectors, then cells."""

from typing import NamedTuple

import numpy as np
from spox import Tensor, Var, argument

from limner.arrays import Doubles
from limner.images.framing import Framing
from limner_exporter.detectors import Bank
from limner_exporter.graph.classic import classic_features
from limner_exporter.graph.tensors import floats, integers, op, reshape
from limner_exporter.recipe import Recipe

_CELL_FLOOR = 0.7  # of the mean cell's total: keeps an empty cell from amplifying its noise


class Detected(NamedTuple):
    pixels: Var  # the input, as floats
    maps: Var  # [N, detector, H, W]
    features: Var  # [N, detector · row · column]


def image_input(framing: Framing) -> Var:
    return argument(Tensor(np.uint8, ("N", *framing.shape)))


def detect(images: Var, recipe: Recipe) -> Detected:
    pixels = op.cast(images, to=np.float32)
    if recipe.preset.is_classic:
        return Detected(pixels, *classic_features(pixels, recipe))
    padded = _padded_planes(pixels, recipe)
    maps, pooled = zip(*(_apply(bank, padded, recipe.cell) for bank in recipe.banks), strict=True)
    return Detected(pixels, _joined(maps), op.flatten(op.sqrt(_shares(_joined(pooled), recipe))))


def _padded_planes(pixels: Var, recipe: Recipe) -> Var:
    """[N, channel, H, W], with the borders repeated as far as the filters reach."""
    if recipe.framing.colour:
        planes = op.transpose(pixels, perm=[0, 3, 1, 2])
    else:
        planes = op.unsqueeze(pixels, integers([1]))
    reach = recipe.banks[0].filters.shape[-1] // 2
    return op.pad(planes, integers([0, 0, reach, reach] * 2), mode="edge")


def _apply(bank: Bank, planes: Var, cell: int) -> tuple[Var, Var]:
    """A bank's maps, and their pooled values."""
    responses = op.conv(planes, floats(_in_blocks(bank.filters / 255)))
    if bank.ceiling is None:
        responses = op.relu(responses)
    else:
        responses = op.clip(responses, floats(0), floats(bank.ceiling))
    mix = _in_blocks(_in_blocks(bank.mix.T).T)
    maps = op.relu(op.conv(responses, floats(mix[..., None, None])))
    named = integers([0]), integers([len(bank.names)]), integers([1])
    return op.slice(maps, *named), op.slice(_pool(maps, len(mix), cell), *named)


def _in_blocks(filters: Doubles) -> Doubles:
    """Adds zero filters up to a multiple of 8, without which ONNX Runtime is 8 times slower."""
    return np.concatenate([filters, np.zeros((-len(filters) % 8, *filters.shape[1:]))])


def _pool(maps: Var, channels: int, cell: int) -> Var:
    """Each cell's average under a triangular window that reaches its neighbours' centres."""
    margin = cell // 2
    offsets = np.arange(cell + 2 * margin) - (cell + 2 * margin - 1) / 2
    window = (1 - np.abs(offsets) / cell) / cell
    kernel = np.tile(np.outer(window, window), (channels, 1, 1, 1))
    return op.conv(maps, floats(kernel), group=channels, strides=[cell] * 2, pads=[margin] * 4)


def _shares(pooled: Var, recipe: Recipe) -> Var:
    """pooled / (its cell's total + 0.7 · the mean total), as [N, detector, cell]."""
    detectors, cells = len(recipe.detectors), recipe.grid[0] * recipe.grid[1]
    pooled = reshape(pooled, 0, detectors, cells)
    totals = op.matmul(floats(np.ones((1, detectors))), pooled)
    floored = op.matmul(totals, floats(np.eye(cells) + _CELL_FLOOR / cells))
    return op.div(pooled, op.add(floored, floats(1e-6)))


def _joined(parts: tuple[Var, ...]) -> Var:
    return op.concat(parts, axis=1) if len(parts) > 1 else parts[0]
