"""The explaining branch: how prototypes and features add up to the winner's margin."""

import numpy as np
from spox import Var

from limner_exporter.graph.classifier import Head, Scored
from limner_exporter.graph.head import nearest_of_class
from limner_exporter.graph.tensors import floats, integers, op, reshape, squared_lengths
from limner_exporter.recipe import Recipe


def explain(scored: Scored, winner: Var, recipe: Recipe, head: Head) -> dict[str, Var]:
    """The margin is Σ_u stake_u · k(z, μ_u), plus a constant under the weighted vote."""
    prototypes = head.prototypes
    is_winner = _is_chosen(reshape(winner, -1, 1), len(prototypes.table))
    runner_up = op.arg_max(op.where(is_winner, floats(-np.inf), scored.scores), axis=1, keepdims=0)
    stakes = op.sub(_stakes(scored, head, winner), _stakes(scored, head, runner_up))
    dots = prototypes.dots(scored.z)
    kernel = prototypes.kernel(scored.z, dots)
    grid = (-1, len(recipe.detectors), *recipe.grid)
    return {
        "runner_up": runner_up,
        "kernel": kernel,
        "votes": op.mul(stakes, kernel),
        "maps": scored.detected.maps,
        "features": reshape(scored.detected.features, *grid),
        "evidence": reshape(_evidence(scored, head, stakes, dots, kernel), *grid),
    }


def _stakes(scored: Scored, head: Head, classes: Var) -> Var:
    """[N, prototype]: the factor on each prototype's kernel in the given class's score."""
    if head.weights is not None:
        return op.gather(op.transpose(floats(head.weights.votes)), classes)
    nearest = nearest_of_class(scored.closeness, head.prototypes, classes)
    return op.cast(_is_chosen(nearest, len(head.prototypes.classes)), to=np.float32)


def _is_chosen(choices: Var, count: int) -> Var:
    return op.equal(choices, op.range(integers(0), integers(count), integers(1)))


def _evidence(scored: Scored, head: Head, stakes: Var, dots: Var, kernel: Var) -> Var:
    """Each feature's distance from its training mean, times the margin's slope along it.

    ∂k/∂z = 2 · ((z·μ + bias + k) · μ − k · z) / (|z − μ|² + ε). Where z has unit length, only its
    direction can change, and the slope is taken with that length held still.
    """
    prototypes, embedding = head.prototypes, head.embedding
    shares = op.div(op.add(stakes, stakes), prototypes.spreads(scored.z, dots))
    pulls = op.mul(shares, op.add(op.add(dots, floats(prototypes.bias)), kernel))
    slope = op.matmul(pulls, op.transpose(prototypes.matrix()))
    if embedding.is_unit:
        scale = floats(embedding.scale)
        length = op.sqrt(squared_lengths(op.matmul(scored.centred, scale)))
        slope = op.matmul(op.div(slope, op.add(length, floats(1e-6))), op.transpose(scale))
    else:
        recoil = op.reduce_sum(op.mul(shares, kernel), integers([1]))
        slope = op.mul(op.sub(slope, op.mul(recoil, scored.z)), floats(embedding.scale))
    return op.mul(slope, scored.centred)
