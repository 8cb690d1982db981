"""A fitted head, and its graph from features to scores and signs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from spox import Var

from limner.arrays import Floats
from limner_exporter.features.feature_map import TONES
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import columns, floats, integers, op
from limner_exporter.head.embedding import Embedding
from limner_exporter.head.prototypes import Prototypes, Weights
from limner_exporter.head.signs import Familiar, Sign, Signs, signs


class Scored(NamedTuple):
    centred: Var
    z: Var
    closeness: Var
    scores: Var
    best_guess: Var
    logits: Var  # the scores, on the scale that softmax suits
    signs: Signs


class Readings(NamedTuple):
    """What an outcome is decided from, a row an image."""

    logits: Floats
    signs: Floats

    def rows(self, chosen: np.ndarray) -> "Readings":
        return Readings(self.logits[chosen], self.signs[chosen])

    @classmethod
    def join(cls, parts: Sequence["Readings"]) -> "Readings":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Head(NamedTuple):
    """All that is fitted to training images."""

    embedding: Embedding
    prototypes: Prototypes
    weights: Weights | None  # None: the nearest vote
    familiar: Familiar
    signs: tuple[Sign, ...]
    allowances: Floats | None = None  # [class, sign]: taken off the signs of that best guess

    def score(self, features: Var, tones: Sequence[Var]) -> Scored:
        centred = self.embedding.centred(features)
        z = self.prototypes.precision.rows(self.embedding(centred))
        scores, closeness = self.prototypes.vote(z, self.weights)
        logits = scores
        if self.weights is None:  # the kernel has no fixed scale, so take it relative to the winner
            logits = op.div(scores, op.add(op.reduce_max(scores, integers([1])), floats(1e-9)))
        all_signs = signs(
            self.signs,
            self.familiar,
            self.embedding,
            centred=centred,
            tones=tones,
            closeness=closeness,
            logits=logits,
        )
        best_guess = op.arg_max(scores, axis=1, keepdims=0)
        if self.allowances is not None:
            allowed = op.gather(floats(self.allowances, "signs.allowances"), best_guess)
            all_signs = Signs([*all_signs.products, (allowed, -np.eye(len(self.signs), dtype="f"))])
        return Scored(centred, z, closeness, scores, best_guess, logits, all_signs)

    def read(self, measurements: Floats) -> Readings:
        count = measurements.shape[1] - TONES

        def readings(rows: Var) -> dict[str, Var]:
            tones = [columns(rows, place, place + 1) for place in range(count, count + TONES)]
            scored = self.score(columns(rows, 0, count), tones)
            return {"logits": scored.logits, "signs": scored.signs.scaled()}

        return Readings(**Runner(readings, np.float32, [count + TONES]).by_name(measurements))
