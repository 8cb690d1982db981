import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limner.errors import InvalidInputError
from limner_exporter.choosing.framings import MAX_GRID
from limner_exporter.choosing.survey import Survey
from limner_exporter.features.table import find_preset
from limner_exporter.options import Options

SIDES = st.integers(1, 300) | st.integers(1, 6000)


def chosen(features, height, width, is_uniform=True, **options):
    none = np.zeros(0, int)
    survey = Survey([], [], none, none, 0, height, width, is_uniform, 8, True, False, "dark", 1.0)
    options = Options(features, mirror=False, rotate=False, **options)
    return find_preset(options).choose(survey, options).feature_map


@pytest.mark.parametrize(
    ("features", "side", "stride"), [("mobilenet", 224, 32), ("dinov2", 196, 14)]
)
@settings(max_examples=400)
@given(SIDES, SIDES, st.booleans())
def test_any_pictures_cost_about_the_usual_pass(features, side, stride, height, width, is_uniform):
    network = chosen(features, height, width, is_uniform)
    frame = network.framing.height, network.framing.width
    assert 0.7 <= math.prod(network.seen) / side**2 <= 1.05
    assert not any(length % stride for length in network.seen)
    assert not any(length % network.cell for length in frame)
    assert max(network.grid) <= MAX_GRID


@pytest.mark.parametrize(("features", "usual"), [("mobilenet", 224), ("dinov2", 196)])
def test_small_pictures_keep_their_size_and_a_given_size_is_used(features, usual):
    small = chosen(features, 32, 32)
    assert (small.framing.shape, small.seen) == ((32, 32, 3), (usual, usual))
    for side in (112, 448, 100, 223):
        given = chosen(features, 1000, 1000, size=(side, side))
        assert abs(given.framing.height - side) < 8 and abs(given.seen[0] - side) <= 16


def test_smoothing_is_refused():
    with pytest.raises(InvalidInputError, match="--smooth is for the detectors"):
        chosen("mobilenet", 32, 32, smooth=1.0)
