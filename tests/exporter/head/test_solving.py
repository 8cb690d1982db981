"""The closed-form parts of fitting, against plain computations in double precision."""

import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from limner_exporter.head.axes import Principal, separating_axes
from limner_exporter.head.confidence import fit_sharpness
from limner_exporter.head.embedding import Scaling
from limner_exporter.head.prototypes import Prototypes
from limner_exporter.head.ridge import NormalEquations
from tests.support.oracle import yat


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@given(seed=st.integers(0, 999), strength=st.sampled_from([0.01, 1, 30]), step=st.integers(1, 3))
def test_the_solve_is_weighted_least_squares_with_a_kernel_penalty(seed, strength, step):
    rng, classes, chosen = np.random.default_rng(seed), np.arange(200) % 3, np.arange(0, 12, step)
    z, centres = (unit(rng.standard_normal((count, 6), np.float32)) for count in (200, 12))
    kernel, weights = yat(z, centres, 1, 1), rng.uniform(0.2, 3, 200)
    equations = NormalEquations(
        Scaling(np.zeros(6, np.float32), np.ones(6, np.float32)),
        Prototypes(centres.T, np.arange(12) // 4, bias=1, epsilon=1),
        np.bincount(classes),
    )
    for rows in np.split(np.arange(200), [70]):
        equations.add_rows(kernel[rows].copy(), classes[rows], weights[rows])
    solved = equations.solve(strength, chosen)

    design = np.column_stack([kernel[:, chosen], np.ones(200)]).astype(float)
    penalty = yat(centres[chosen], centres[chosen], 1, 1) + 0.01 * np.eye(len(chosen))
    system = design.T @ (weights[:, None] * design) + strength * np.pad(penalty, (0, 1))
    expected = np.linalg.solve(system, design.T @ (weights[:, None] * np.eye(3)[classes]))
    found = kernel[:, chosen] @ solved.votes + solved.offsets
    np.testing.assert_allclose(found, design @ expected, atol=3e-3)


def test_principal_axes_are_the_singular_vectors():
    features = np.random.default_rng(0).standard_normal((300, 9), np.float32) * np.arange(1, 10) + 5
    principal = Principal.of(features.astype(np.float32), 4)
    _, values, vectors = np.linalg.svd(features - features.mean(axis=0))
    np.testing.assert_allclose(principal.variances, values[:4] ** 2 / 300, rtol=1e-3)
    np.testing.assert_allclose(np.abs(vectors[:4] @ principal.axes), np.eye(4), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_separating_axes_are_those_of_the_contrasts_between_near_classes(seed):
    rng, classes = np.random.default_rng(seed), np.arange(160) % 4  # one centre a class: its mean
    middles = 0.25 * rng.standard_normal((4, 7)) + 1
    points = unit(middles[classes] + 0.15 * rng.standard_normal((160, 7)))
    axes, difficulty = separating_axes(points.astype(np.float32), classes, 3, 0.1, seed)

    centres = unit(np.array([points[classes == c].mean(axis=0) for c in range(4)]))
    scatter, shares = np.zeros((7, 7)), []
    for point, own in zip(points, classes, strict=True):
        nearness, rivals = scipy.special.softmax(20 * centres @ point), np.arange(4) != own
        shares.append(nearness[rivals].sum())
        contrast = centres[own] - np.average(centres[rivals], axis=0, weights=nearness[rivals])
        scatter += (shares[-1] + 0.08) * np.outer(contrast, contrast)
    scatter = scatter / scatter.trace() + 0.02 * points.T @ points / len(points)
    values, vectors = np.linalg.eigh(scatter)
    expected = vectors[:, -3:] * values[-3:] ** 0.1
    np.testing.assert_allclose(difficulty, shares, atol=1e-4)
    np.testing.assert_allclose(axes @ axes.T, expected @ expected.T, atol=1e-3)  # up to a rotation


def test_the_temperature_is_recovered():
    rng = np.random.default_rng(0)
    logits = rng.standard_normal((5000, 4), np.float32)
    chances = scipy.special.softmax(3 * logits, axis=1)
    classes = (chances.cumsum(axis=1) < rng.random((5000, 1))).sum(axis=1)
    assert abs(fit_sharpness(logits, classes)[0] - 3) < 0.2
