import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import snap_directions
from limner_exporter.head.prototypes import Prototypes, UnitPrototypes, Weights
from tests.support.oracle import yat


@pytest.mark.parametrize("are_unit", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
@given(seed=st.integers(0, 2**32), counts=st.lists(st.integers(1, 6), min_size=2, max_size=4))
def test_scores_match_the_literal_kernel(are_unit, is_weighted, seed, counts):
    rng, classes = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    z, centres = (rng.standard_normal((count, 16), np.float32) for count in (5, len(classes)))
    if are_unit:
        z, centres = z / np.linalg.norm(z, axis=1, keepdims=True), snap_directions(centres.T).T
    prototypes = (UnitPrototypes if are_unit else Prototypes)(centres.T, classes, 0.5, 0.7)
    kernel = yat(z, centres, 0.5, 0.7)
    if is_weighted:
        weights = Weights(
            rng.standard_normal((len(classes), len(counts)), np.float32), np.arange(len(counts))
        )
        expected = kernel @ weights.votes + weights.offsets
    else:
        weights, nearest = None, kernel
        if are_unit:  # nearest by angle; k differs from that only for a z·μ under -bias
            nearest = z @ centres.T
        best = [np.where(classes == c, nearest, -np.inf).argmax(axis=1) for c in range(len(counts))]
        expected = np.take_along_axis(kernel, np.transpose(best), axis=1)
    scores = Runner(lambda z: prototypes.vote(z, weights)[0], np.float32, [16])(z)
    np.testing.assert_allclose(scores, expected, atol=1e-4)
