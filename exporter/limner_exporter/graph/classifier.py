"""The whole graph, from `images` to each named output."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from spox import Var

from limner.results.prediction import Outcome
from limner_exporter.graph.features import Detected, detect
from limner_exporter.graph.head import Embedding, Prototypes, Weights, nearest_of_class, vote
from limner_exporter.graph.strangeness import Familiar, SignScale, signs, strangeness
from limner_exporter.graph.tensors import floats, integers, op, reshape
from limner_exporter.recipe import Recipe


@dataclass(frozen=True)
class Head:
    """All that is fitted to training images."""

    embedding: Embedding
    prototypes: Prototypes
    weights: Weights | None  # None: the nearest vote
    familiar: Familiar


@dataclass(frozen=True)
class Calibration:
    """All that is fitted to held-out images, bar the thresholds."""

    sharpness: float  # probabilities = softmax(sharpness · logits)
    sign_scale: SignScale


class Scored(NamedTuple):
    detected: Detected
    centred: Var
    z: Var
    closeness: Var
    scores: Var
    logits: Var  # the scores, on the scale that softmax suits
    signs: Var


def score(images: Var, recipe: Recipe, head: Head) -> Scored:
    detected = detect(images, recipe)
    centred = head.embedding.centred(detected.features)
    z = head.embedding(centred)
    scores, closeness = vote(z, head.prototypes, head.weights)
    logits = scores
    if head.weights is None:  # the kernel has no fixed scale, so take it relative to the winner's
        logits = op.div(scores, op.add(op.reduce_max(scores, integers([1])), floats(1e-9)))
    all_signs = signs(detected.pixels, centred, closeness, head.familiar, recipe.framing)
    return Scored(detected, centred, z, closeness, scores, logits, all_signs)


def decide(
    scored: Scored, head: Head, calibration: Calibration, min_confidence: Var, max_strangeness: Var
) -> dict[str, Var]:
    probabilities = op.softmax(op.mul(scored.logits, floats(calibration.sharpness)))
    confidence = op.reduce_max(probabilities, integers([1]), keepdims=0)
    best_guess = op.arg_max(scored.scores, axis=1, keepdims=0)
    strange = strangeness(scored.signs, calibration.sign_scale)
    if_familiar = op.where(
        op.less(confidence, min_confidence), _code(Outcome.UNSURE), _code(Outcome.ANSWERED)
    )
    return {
        "scores": scored.scores,
        "probabilities": probabilities,
        "best_guess": best_guess,
        "confidence": confidence,
        "strangeness": strange,
        "outcome": op.where(
            op.greater(strange, max_strangeness), _code(Outcome.UNFAMILIAR), if_familiar
        ),
        "prototype": reshape(nearest_of_class(scored.closeness, head.prototypes, best_guess), -1),
    }


def _code(outcome: Outcome) -> Var:
    return op.constant(value=np.array(outcome.value, np.int64))
