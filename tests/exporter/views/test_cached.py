from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from limner.errors import ProviderError
from limner.images.framing import Framing
from limner_exporter.datasets import Dataset
from limner_exporter.features.detectors import Detectors
from limner_exporter.features.feature_map import Choice
from limner_exporter.options import Options
from limner_exporter.provenance import digests_of
from limner_exporter.views import cached

FEATURE_MAP = Detectors(Framing("scene", 28, 28, quick=True), 7)


@pytest.fixture
def files(images, tmp_path, monkeypatch):
    monkeypatch.setenv("LIMNER_CACHE", str(tmp_path / "cache"))
    paths = [tmp_path / f"{number}.png" for number in range(40)]
    for path, image in zip(paths, images, strict=False):
        Image.fromarray(image).save(path)
    return paths


@pytest.fixture
def decoded(monkeypatch):
    calls, real = [], cached.prepare_one
    monkeypatch.setattr(cached, "prepare_one", lambda *given: calls.append(1) or real(*given))
    return calls


def views_of(images, feature_map=FEATURE_MAP, mirror=False, rotate=None, **options):
    dataset = Dataset.from_labels(images, [0] * len(images))
    choice = Choice(feature_map, mirror, bool(rotate))
    return cached.cached_views(dataset, choice, Options(rotate=rotate, **options), usual_copies=1)


def test_views_are_the_measurements_of_each_symmetry(files, images):
    run, upright = FEATURE_MAP.runner(), images[:40]
    flipped = upright[:, :, ::-1]
    turns = [np.rot90(flipped if turn % 2 else upright, turn, (1, 2)) for turn in range(4)]
    for flags, frames in (({}, [upright, flipped]), ({"rotate": True}, turns)):
        views = views_of(files, mirror=True, **flags)
        np.testing.assert_array_equal(views.values, np.float16([run(each) for each in frames]))
        np.testing.assert_array_equal(views.frame_digests, digests_of(upright))


def test_only_new_content_is_decoded_again(files, images, decoded):
    first = views_of(files)
    files[0] = files[0].rename(files[0].with_name("renamed.png"))
    Image.fromarray(images[99]).save(files[1])
    decoded.clear()
    second = views_of(files)
    assert len(decoded) == 1
    assert np.flatnonzero((first.values != second.values).any(axis=(0, 2))).tolist() == [1]
    assert np.flatnonzero(first.frame_digests != second.frame_digests).tolist() == [1]


@pytest.mark.parametrize(
    "change", [{"smooth": 1.0}, {"framing": replace(FEATURE_MAP.framing, mode="object")}]
)
def test_another_graph_or_framing_shares_no_entry(change, files, decoded):
    views_of(files)
    views_of(files, replace(FEATURE_MAP, **change))
    assert len(decoded) == 2 * len(files)


def test_arrays_of_the_same_bytes_and_another_shape_differ(files, images):
    values = views_of([images[0], images[0].reshape(14, 56)]).values
    assert (values[0, 0] != values[0, 1]).any()
    np.testing.assert_array_equal(views_of([images[0], images[0].reshape(14, 56)]).values, values)


def test_unreadable_files_are_named_and_left_out_every_time(files, caplog):
    files[3].write_text("no picture")
    files[5].unlink()
    for _ in range(2):
        caplog.clear()
        views = views_of(files)
        assert sorted(set(range(40)) - set(views.readable)) == [3, 5]
        assert views.values.shape[1] == 38 and views.values.any(axis=2).all()
        assert "3.png" in caplog.text and "5.png" in caplog.text


def test_a_provider_that_does_not_load_is_an_error_even_with_a_full_cache(files):
    views_of(files)
    with pytest.raises(ProviderError, match="abacus"):
        views_of(files, provider="abacus")
