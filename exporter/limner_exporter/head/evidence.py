"""The explaining branch. Its batch is one image, then copies of it with one cell blanked each."""

import numpy as np
from spox import Var

from limner_exporter.features.feature_map import Detected
from limner_exporter.graph.tensors import floats, integers, op, reshape, transposed
from limner_exporter.head.scoring import Head, Scored


def explain(detected: Detected, scored: Scored, head: Head, channels: int) -> dict[str, Var]:
    """`evidence` has a row for each copy. The other outputs are of the image itself.

    The margin is Σ_u stake_u · k(z, μ_u), plus a constant under the weighted vote.
    """
    prototypes, winner = head.prototypes, _first(scored.best_guess)
    is_winner = _is_chosen(winner, len(prototypes.table))
    rivals = op.where(is_winner, floats(-np.inf), _first(scored.scores))
    runner_up = op.arg_max(rivals, axis=1, keepdims=0)
    stakes = op.sub(_stakes(scored, head, winner), _stakes(scored, head, runner_up))
    margins = op.sub(*(op.gather(scored.scores, label, axis=1) for label in (winner, runner_up)))
    dots = prototypes.dots(scored.z)
    kernel = prototypes.kernel(scored.z, dots)
    slopes = _slopes(scored, head, stakes, dots, kernel)
    return {
        "runner_up": runner_up,
        "kernel": _first(kernel),
        "votes": _first(op.mul(stakes, kernel)),
        "maps": _first(detected.maps),
        "features": _first(detected.cells),
        "evidence": _evidence(margins, scored.centred, slopes, channels),
    }


def _evidence(margins: Var, features: Var, slopes: Var, channels: int) -> Var:
    """[copy, detector]: the margin that each copy loses, shared out among the detectors.

    A detector's share is the change in its features times the margin's mean slope along them. What
    that estimate misses is spread in proportion, so the shares add up to the loss exactly.
    """
    mean_slopes = op.mul(op.add(_first(slopes), _rest(slopes)), floats(0.5))
    changes = op.mul(op.sub(_first(features), _rest(features)), mean_slopes)
    shares = _sum(reshape(changes, 0, channels, -1), keepdims=0)
    missed = op.sub(op.sub(_first(margins), _rest(margins)), _sum(shares))
    sizes = op.add(op.abs(shares), floats(1e-12))
    return op.add(shares, op.mul(missed, op.div(sizes, _sum(sizes))))


def _slopes(scored: Scored, head: Head, stakes: Var, dots: Var, kernel: Var) -> Var:
    """∂margin/∂φ, from ∂k/∂z = 2 · ((z·μ + bias + k) · μ − k · z) / (|z − μ|² + ε)."""
    prototypes, embedding, z = head.prototypes, head.embedding, scored.z
    shares = op.div(op.add(stakes, stakes), prototypes.spreads(z, dots))
    pulls = op.mul(shares, op.add(op.add(dots, floats(prototypes.bias)), kernel))
    pull = op.matmul(pulls, transposed(prototypes.matrix()))
    by_z = op.sub(pull, op.mul(_sum(op.mul(shares, kernel)), z))
    return embedding.slopes(by_z, scored.centred, z)


def _stakes(scored: Scored, head: Head, label: Var) -> Var:
    """[1 or N, prototype]: the factor on each prototype's kernel in one class's score."""
    if head.weights is not None:
        return op.gather(transposed(floats(head.weights.votes, "vote.weights")), label)
    labels = op.expand(label, op.shape(scored.scores, end=1))
    nearest = head.prototypes.nearest_of_class(scored.closeness, labels)
    return op.cast(_is_chosen(nearest, len(head.prototypes.classes)), to=np.float32)


def _is_chosen(choices: Var, count: int) -> Var:
    return op.equal(choices, op.range(integers(0), integers(count), integers(1)))


def _first(rows: Var) -> Var:
    return op.slice(rows, integers([0]), integers([1]))


def _rest(rows: Var) -> Var:
    return op.slice(rows, integers([1]), integers([2**31]))


def _sum(rows: Var, keepdims: int = 1) -> Var:
    return op.reduce_sum(rows, integers([-1]), keepdims=keepdims)
