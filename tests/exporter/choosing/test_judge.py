import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from limner.images.framing import Framing
from limner_exporter.choosing.judge import Judge, held_out_scores
from limner_exporter.choosing.survey import random_sample, survey
from limner_exporter.datasets import Dataset
from limner_exporter.features.detectors import Detectors
from tests.support.oracle import yat

FRAMING = Framing("scene", 32, 32)


@given(seed=st.integers(0, 999), count=st.integers(2, 30))
def test_the_closed_form_equals_refitting_without_each_group(seed, count):
    rng, classes = np.random.default_rng(seed), np.arange(30) % 3
    z, groups = rng.standard_normal((30, 8)) / 3, rng.permutation(30) % count
    kernel, targets = yat(z, z, 1, 1), np.eye(3)[classes]
    expected = np.empty_like(targets)
    for group in range(count):
        out, rest = groups == group, groups != group
        system = kernel[rest][:, rest] + 0.1 * np.eye(rest.sum())
        expected[out] = kernel[out][:, rest] @ np.linalg.solve(system, targets[rest])
    found = held_out_scores(kernel.astype(np.float32), classes, groups)
    np.testing.assert_allclose(found, expected, atol=2e-3)


def judge_of(images, labels, groups=None):
    groups = np.arange(len(labels)) if groups is None else groups
    return Judge(survey(Dataset.from_labels(np.uint8(images), labels), groups, 0, random_sample))


def stripes(angles, frequencies, rng):
    rows, columns = np.indices((32, 32))
    along = np.multiply.outer(np.cos(angles), rows) + np.multiply.outer(np.sin(angles), columns)
    waves = np.sin(
        along * np.reshape(frequencies, (-1, 1, 1)) + rng.uniform(0, 6, (len(angles), 1, 1))
    )
    return 128 + 50 * waves + rng.uniform(-60, 60, waves.shape)


def test_turning_is_chosen_unless_the_direction_is_the_class():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    by_width = stripes(rng.uniform(0, np.pi, 80), 0.5 + 0.4 * labels, rng)
    by_direction = stripes(labels * np.pi / 2, np.full(80, 0.7), rng)
    assert judge_of(by_width, labels).turning_is_free(Detectors(FRAMING, 16))
    assert not judge_of(by_direction, labels).turning_is_free(Detectors(FRAMING, 16))


def test_a_later_candidate_wins_only_when_it_is_better():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    images = rng.uniform(0, 150, (80, 32, 32))
    images[labels == 0, 8:12, 8:12] = images[labels == 1, 20:24, 20:24] = 255
    judge, blind, sighted = judge_of(images, labels), Detectors(FRAMING, 32), Detectors(FRAMING, 8)
    assert judge.best([blind, sighted]) == judge.best([sighted, blind]) == sighted
