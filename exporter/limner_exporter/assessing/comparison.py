"""Compares two models on the same images."""

from typing import Any

import numpy as np

from limner.arrays import Indices
from limner.results.prediction import Outcome
from limner_exporter.assessing.answers import Answers
from limner_exporter.assessing.quality import share
from limner_exporter.datasets import Dataset

_LEVEL = 0.05


def changes(new: Answers, old: Answers, rows: Indices) -> tuple[Indices, Indices]:
    """The rows that were fixed, and those that were broken, of those that neither trained on."""
    rows = rows[~old.is_trained_on[rows]]
    return rows[(new.is_right & ~old.is_right)[rows]], rows[(old.is_right & ~new.is_right)[rows]]


def compare(new: Answers, old: Answers, rows: Indices, dataset: Dataset) -> dict[str, Any]:
    fixed, broken = changes(new, old, rows)
    shared = rows[~old.is_trained_on[rows]]
    groups = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    gains = np.bincount(groups[np.r_[fixed, broken]], [1] * len(fixed) + [-1] * len(broken))
    p_value = sign_test(int((gains > 0).sum()), int((gains < 0).sum()))

    def figures(of: Answers) -> dict[str, float | None]:
        is_answered = of.has(Outcome.ANSWERED)[shared]
        return {
            "accuracy": share(of.is_right[shared]),
            "coverage": share(is_answered),
            "accuracy_when_answered": share(of.is_right[shared[is_answered]]),
        }

    def change(row: int) -> dict[str, Any]:
        was = old.describe(row)["best_guess"]
        return {"file": dataset.image_name(row), **new.describe(row), "old_best_guess": was}

    return {
        "model": old.model.name,
        "model_version": old.model.version,
        "images": len(shared),
        "left_out": len(rows) - len(shared) if old.knows_training_images else None,
        "old": figures(old),
        "new": figures(new),
        "fixed": list(map(change, fixed.tolist())),
        "broken": list(map(change, broken.tolist())),
        "p_value": p_value,
        "more_than_chance": p_value < _LEVEL,
        "better": None if p_value >= _LEVEL else "new" if np.sign(gains).sum() > 0 else "old",
    }


def sign_test(better: int, worse: int) -> float:
    """The exact two-sided chance of so uneven a split of fair coins: McNemar's test, for images."""
    from scipy.special import bdtr  # slow to import

    return min(1.0, 2 * float(bdtr(min(better, worse), better + worse, 0.5)))
