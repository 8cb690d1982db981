import numpy as np
import pytest

from limner_exporter.assessing.quality import fewest_for_target, threshold_for_error


def test_one_percent_takes_299_right_answers():
    assert fewest_for_target(0.01) == 299
    for count, is_enough in [(298, False), (299, True)]:
        threshold = threshold_for_error(np.ones(count, bool), np.linspace(0.9, 1, count), 0.01)
        assert (threshold is not None) == is_enough


@pytest.mark.parametrize("floor", [0, 0.03, 0.051])
def test_a_promise_is_broken_in_at_most_one_case_in_twenty(floor):
    """Mistakes have the chance floor + (1 − c) / 4, so those above t have floor + (1 − t) / 8."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(400):
        confidence = rng.random(3000)
        is_right = rng.random(3000) > floor + (1 - confidence) / 4
        if (threshold := threshold_for_error(is_right, confidence, 0.05)) is not None:
            errors.append(floor + (1 - threshold) / 8)
    assert sum(error > 0.05 for error in errors) <= 20
    if not floor:  # and it is not kept by declining nearly everything
        assert len(errors) > 380
        assert np.median(errors) > 0.03


def test_tied_confidences_are_answered_together():
    is_right = np.arange(1000) < 800
    assert threshold_for_error(is_right, np.ones(1000), 0.01) is None
