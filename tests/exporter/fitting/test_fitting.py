import numpy as np
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from limner.images.framing import Framing
from limner_exporter.fitting.calibrating import fit_sharpness
from limner_exporter.fitting.perturbing import warp
from limner_exporter.fitting.training import held_out_folds
from limner_exporter.fitting.views import Views
from limner_exporter.recipe import PRESETS, Recipe

FRAMING = Framing("object", 28, 28)


@given(sizes=st.lists(st.integers(1, 30) | st.integers(1, 9000), min_size=2, max_size=8))
def test_folds_are_disjoint_and_leave_each_class_an_image(sizes):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    folds = held_out_folds(classes, seed=0)
    held = [row for fold in folds for row in fold]
    assert len(held) == len(set(held))
    assert bool(folds) == (max(sizes) > 1)
    for fold in folds:
        assert len(set(np.delete(classes, fold))) == len(sizes)


def test_copies_come_only_from_their_side_of_a_split():
    images = np.zeros((40, 28, 28), np.uint8)
    images[1::2] = 255
    recipe = Recipe(PRESETS["balanced"], FRAMING, 4, "weighted")
    views = Views.of(images, np.zeros(40, int), recipe).only(np.arange(0, 40, 2))
    seen = np.concatenate([chunk.images for chunk in views.chunks()])
    assert len(seen) > 20
    assert seen.max() < 128


@given(shift=st.tuples(st.integers(-3, 3), st.integers(-3, 3)))
def test_a_whole_pixel_warp_is_an_exact_shift(images, shift):
    expected = np.roll(np.pad(images[:3], [(0, 0), (3, 3), (3, 3)]), shift, (1, 2))[:, 3:-3, 3:-3]
    assert (warp(images[:3], FRAMING, np.eye(2), np.array(shift)) == expected).all()


def test_the_temperature_is_recovered():
    rng = np.random.default_rng(0)
    logits = rng.standard_normal((5000, 4), np.float32)
    chances = scipy.special.softmax(3 * logits, axis=1)
    classes = (chances.cumsum(axis=1) < rng.random((5000, 1))).sum(axis=1)
    assert abs(fit_sharpness(logits, classes)[0] - 3) < 0.2
