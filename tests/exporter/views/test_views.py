import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner.images.framing import Framing
from limner_exporter.datasets import Dataset
from limner_exporter.features.classic import Classic
from limner_exporter.features.feature_map import Choice, features_of
from limner_exporter.options import Options
from limner_exporter.views import copying
from limner_exporter.views.perturbing import warp
from limner_exporter.views.training_set import TrainingSet

FRAMING = Framing("scene", 28, 28)


@pytest.mark.parametrize("stored_bytes", [0, 2**30])
def test_copies_come_only_from_their_side_of_a_split(monkeypatch, stored_bytes):
    monkeypatch.setattr(copying, "_MOST_STORED_BYTES", stored_bytes)
    images = np.zeros((40, 28, 28), np.uint8)
    images[1::2] = 255
    choice = Choice(Classic(FRAMING, 4), mirror=True, rotate=True)
    views = copying.perturbed_views(Dataset.from_labels(images, [0] * 40), choice, Options(), 2)
    dark = TrainingSet.of(views, np.zeros(40, int), np.arange(40)).without(np.arange(1, 40, 2))
    rows = np.concatenate([chunk.rows for chunk in dark.chunks("")])
    assert sorted(rows) == sorted([*range(0, 40, 2)] * (1 + views.copies))
    brightest = views.measure(np.arange(40), views.copies)[..., -2]
    assert brightest[:, ::2].max() < 128 < brightest[:, 1::2].min()


def test_symmetric_views_are_the_eight_flips_and_turns(images):
    feature_map, dataset = Classic(FRAMING, 4), Dataset.from_labels(images[:1], [0])
    views = copying.symmetric_views(dataset, Choice(feature_map, True, True), Options())
    all_eight = [np.rot90(side, k) for k in range(4) for side in (images[0], images[0][:, ::-1])]
    expected = features_of(feature_map.runner()(np.array(all_eight)))
    found = features_of(views.measure(np.arange(1), views.copies))[:, 0]
    np.testing.assert_allclose(found, expected, atol=1e-3)


@given(shift=st.tuples(st.integers(-3, 3), st.integers(-3, 3)))
def test_a_whole_pixel_warp_is_an_exact_shift(images, shift):
    expected = np.roll(np.pad(images[:3], [(0, 0), (3, 3), (3, 3)]), shift, (1, 2))[:, 3:-3, 3:-3]
    moved = warp(images[:3], Framing("object", 28, 28), np.eye(2), np.array(shift))
    assert (moved == expected).all()
