"""DINOv2-small: Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision" (2023).

It is a vision transformer of 12 blocks. limner takes four short cuts through it: a smaller picture,
products in 8 bits, merged tokens, and a last block that computes only the class token.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from spox import Var

from limner.arrays import Floats
from limner_exporter.features.merging import Tokens, merged
from limner_exporter.features.network import Look, Network, layout_terms, standardised
from limner_exporter.features.network_presets import Sight, network_presets
from limner_exporter.features.weights import Published, Weights
from limner_exporter.graph.running import run_step
from limner_exporter.graph.tensors import (
    columns,
    floats,
    integers,
    op,
    reshape,
    rounded,
    seven_bit,
    sizes_of,
)

PUBLISHED = Published(
    "facebook/dinov2-small",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    "DINOv2-small, trained by Meta AI (Apache 2.0, 88 MB)",
)
_BLOCKS, _HEADS, _WIDTH, _PATCH = 12, 6, 384, 14
_NORM_EPSILON = 1e-6
_LAYOUT_TERMS = 3
_VALUE_WEIGHT = 2  # against the keys, in how alike two tokens look


class Pace(NamedTuple):
    """The short cuts of one block. With none, it is the published block."""

    rounds_attention: bool = False
    rounds_perceptron: bool = False
    kept: float | None = None  # the share of the first tokens that is left after its attention
    only_class: bool = False


# Chosen on held-out training images, at over twice the stock speed: a smaller picture loses less
# than merging in the early blocks does. The first perceptron has outliers that 8 bits cannot hold.
_SIDE = 196
_KEPT = {7: 0.8, 8: 0.6, 9: 0.35}
_QUICK_PACES = tuple(
    Pace(True, block > 0, _KEPT.get(block), block == _BLOCKS - 1) for block in range(_BLOCKS)
)


def _blocks(planes: Var, weights: Weights, paces: tuple[Pace, ...]) -> Iterator[tuple[Tokens, Var]]:
    """After each block: the tokens, and the attention [N, token, 1] that the class token paid."""
    tokens = _embedded(planes, weights)
    first_count = sizes_of(tokens.values)[0]
    for number, pace in enumerate(paces):
        block, values = _Block(weights, f"encoder.layer.{number}", pace), tokens.values
        is_merged = sizes_of(values)[0] < first_count
        mixed, looks, attention = block.attend(values, tokens.sizes if is_merged else None)
        values = op.add(columns(values, 0, 1) if pace.only_class else values, mixed)
        tokens = tokens._replace(values=values)
        if pace.kept:
            tokens = merged(tokens, looks, attention, round(pace.kept * first_count))
        tokens = tokens._replace(values=op.add(tokens.values, block.perceive(tokens.values)))
        yield tokens, attention


def published_tokens(planes: Var, weights: Weights) -> Var:
    """The network as its makers give it, which the short cuts are measured against."""
    *_, (tokens, _) = _blocks(planes, weights, (Pace(),) * _BLOCKS)
    return _normed(tokens.values, weights)


def _normed(values: Var, weights: Weights, name: str = "layernorm") -> Var:
    gain, bias = (_named(weights, f"{name}.{kind}") for kind in ("weight", "bias"))
    return op.layer_normalization(values, gain, bias, epsilon=_NORM_EPSILON)[0]


def _embedded(planes: Var, weights: Weights) -> Tokens:
    """The class token, then a token for each patch, each with its position added."""
    projection = (f"embeddings.patch_embeddings.projection.{kind}" for kind in ("weight", "bias"))
    patches = op.conv(planes, *(_named(weights, name) for name in projection), strides=[_PATCH] * 2)
    _, rows, across = sizes_of(patches)
    patches = op.transpose(reshape(patches, 0, _WIDTH, rows * across), perm=[0, 2, 1])
    starts = _positions(weights["embeddings.position_embeddings"][0], rows, across)
    starts[0] += weights["embeddings.cls_token"][0, 0]
    values = op.add(op.pad(patches, integers([0, 1, 0, 0, 0, 0])), floats(starts, "dinov2.starts"))
    cover = np.vstack([np.eye(1, _LAYOUT_TERMS), layout_terms(rows, across, _LAYOUT_TERMS)])
    own = np.eye(len(cover), rows * across, k=-1)
    return Tokens(values, floats(cover[None], "dinov2.layout"), floats(own[None]))


def _positions(learnt: Floats, rows: int, across: int) -> Floats:
    """Stretches the square of learnt positions to this grid, as torch's bicubic does."""
    side, sizes = math.isqrt(len(learnt)), integers([1, _WIDTH, rows, across])
    stretched = run_step(
        lambda square: op.resize(square, sizes=sizes, mode="cubic"),
        learnt[1:].T.reshape(1, _WIDTH, side, side),
    )
    return np.vstack([learnt[:1], stretched.reshape(_WIDTH, -1).T])


class _Block(NamedTuple):
    weights: Weights
    name: str
    pace: Pace

    def attend(self, values: Var, sizes: Var | None) -> tuple[Var, Var, Var]:
        """softmax(q·kᵀ / √d + log size) · v. Also gives what `merged` goes by."""
        depth, rounds = _WIDTH // _HEADS, self.pace.rounds_attention
        rows = _Rows.of(_normed(values, self.weights, f"{self.name}.norm1"), rounds)
        askers = rows.first() if self.pace.only_class else rows
        q = self._dense(askers, "attention.attention.query", depth**-0.5)
        k = self._dense(rows, "attention.attention.key")
        v = self._dense(rows, "attention.attention.value")

        def by_head(rows: Var, *order: int) -> Var:
            return op.transpose(reshape(rows, 0, 0, _HEADS, depth), perm=order)

        logits = op.matmul(by_head(q, 0, 2, 1, 3), by_head(k, 0, 2, 3, 1))
        if sizes is not None:
            logits = op.add(logits, reshape(op.log(sizes), 0, 1, 1, sizes_of(sizes)[0]))
        shares = op.softmax(logits)
        mixed = op.transpose(op.matmul(shares, by_head(v, 0, 2, 1, 3)), perm=[0, 2, 1, 3])
        gains = self.weights[f"{self.name}.layer_scale1.lambda1"]
        rows = _Rows.of(reshape(mixed, 0, 0, _WIDTH), rounds)
        of_class = op.transpose(op.gather(shares, integers(0), axis=2), perm=[0, 2, 1])
        return (
            self._dense(rows, "attention.output.dense", gains),
            op.concat([k, op.mul(v, floats(_VALUE_WEIGHT))], axis=2),
            op.matmul(of_class, floats(np.full((_HEADS, 1), 1 / _HEADS))),
        )

    def perceive(self, values: Var) -> Var:
        """The perceptron: two dense layers, with a GELU between."""
        rounds = self.pace.rounds_perceptron
        rows = _Rows.of(_normed(values, self.weights, f"{self.name}.norm2"), rounds)
        wide = self._dense(rows, "mlp.fc1")
        gate = op.add(op.erf(op.div(wide, floats(math.sqrt(2)))), floats(1))
        rows = _Rows.of_gelu(op.mul(op.mul(wide, gate), floats(0.5)), rounds)
        return self._dense(rows, "mlp.fc2", self.weights[f"{self.name}.layer_scale2.lambda1"])

    def _dense(self, rows: "_Rows", layer: str, gains: Floats | float = 1.0) -> Var:
        name = f"{self.name}.{layer}"
        product = rows.times(self.weights[f"{name}.weight"].T * gains, f"dinov2.{name}")
        return op.add(product, floats(self.weights[f"{name}.bias"] * gains, f"dinov2.{name}.bias"))


class _Rows(NamedTuple):
    """The left side of a product. Each token is rounded on its own scale, so it needs no
    calibration, and owes nothing to the rest of its batch."""

    values: Var
    peaks: Var | None  # None: not rounded

    @classmethod
    def of(cls, values: Var, rounds: bool) -> "_Rows":
        if not rounds:
            return cls(values, None)
        peaks = op.add(op.reduce_max(op.abs(values), integers([-1])), floats(1e-6))
        return cls(op.div(values, peaks), peaks)

    @classmethod
    def of_gelu(cls, values: Var, rounds: bool) -> "_Rows":
        """A GELU is never under −0.17, which saves a pass over the widest tensor."""
        if not rounds:
            return cls(values, None)
        peaks = op.max([op.reduce_max(values, integers([-1])), floats(0.17)])
        return cls(op.div(values, peaks), peaks)

    def first(self) -> "_Rows":
        return _Rows(columns(self.values, 0, 1), self.peaks and columns(self.peaks, 0, 1))

    def times(self, matrix: Floats, name: str) -> Var:
        if self.peaks is None:
            return op.matmul(self.values, floats(matrix, name))
        return op.mul(op.matmul(rounded(self.values, 1), seven_bit(matrix, name)), self.peaks)


def _named(weights: Weights, name: str) -> Var:
    return floats(weights[name], f"dinov2.{name}")


@dataclass(frozen=True)
class DinoV2(Network):
    name = "dinov2"

    @cached_property
    def weights(self) -> Weights:
        return PUBLISHED.load()

    def look(self, planes: Var) -> Look:
        """The class token and the late patches say what is there. The middle block keeps more of
        the texture, and its layout says where things are."""
        steps = list(_blocks(standardised(planes), self.weights, _QUICK_PACES))
        (middle, _), (late, _), (last, attention) = steps[5], steps[-2], steps[-1]
        parts = [
            (_normed(last.values, self.weights), 1.0),
            (_layout(late, 1), 1.0),
            (_layout(middle, _LAYOUT_TERMS), 2.0),
        ]
        a_patch = op.transpose(op.div(attention, late.sizes), perm=[0, 2, 1])
        grid = [side // _PATCH for side in sizes_of(planes)[1:]]
        return Look(parts, reshape(op.matmul(a_patch, late.patches), 0, 1, *grid))


def _layout(tokens: Tokens, terms: int) -> Var:
    """[N, term, width]: the standardised tokens, summed over the picture under each term."""
    values = op.layer_normalization(tokens.values, floats(np.ones(_WIDTH)))[0]
    return op.matmul(columns(op.transpose(tokens.cover, perm=[0, 2, 1]), 0, terms), values)


PRESETS = network_presets(DinoV2, Sight(_SIDE, stride=_PATCH, cells=4, large_cell=4 * _PATCH))
