import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from limner_exporter.choosing.folds import held_out_folds

SIZES = st.lists(st.integers(1, 30) | st.integers(1, 9000), min_size=2, max_size=8)


@given(sizes=SIZES)
def test_folds_are_disjoint_and_leave_each_class_an_image(sizes):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    folds = held_out_folds(classes, np.arange(len(classes)), 800, seed=0)
    held = [row for fold in folds for row in fold]
    assert len(held) == len(set(held))
    assert bool(folds) == (max(sizes) > 1)
    for fold in folds:
        assert len(set(np.delete(classes, fold))) == len(sizes)


@given(sizes=SIZES, count=st.integers(1, 500), seed=st.integers(0, 99))
def test_a_group_stays_on_one_side_even_across_classes(sizes, count, seed):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    groups = np.random.default_rng(seed).integers(0, count, len(classes))
    for fold in held_out_folds(classes, groups, 800, seed):
        assert not set(groups[fold]) & set(np.delete(groups, fold))
        assert len(set(np.delete(classes, fold))) == len(sizes)


def test_repeating_each_image_holds_out_the_same_ones():
    classes, rows = np.arange(300) % 3, np.arange(300)
    once = held_out_folds(classes, rows, 100, seed=0)
    twice = held_out_folds(np.tile(classes, 2), np.tile(rows, 2), 100, seed=0)
    assert [set(fold) for fold in once] == [set(fold % 300) for fold in twice]
