import json
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import correlate, gaussian_filter

from limner.images.framing import Framing
from limner_exporter.features.classic import Classic, sobel
from limner_exporter.features.detectors import SHAPE_AND_TEXTURE, Detectors
from limner_exporter.features.feature_map import features_of
from limner_exporter.graph.running import Runner
from tests.support import oracle
from tests.support.environment import ROOT

SHAPE = (20, 28)
EDGE = (np.indices(SHAPE) > 9).astype(np.uint8) * 255
PICTURES = st.one_of(
    arrays(np.uint8, SHAPE),
    st.integers(0, 2**32).map(
        lambda seed: np.random.default_rng(seed).integers(0, 256, SHAPE, np.uint8)
    ),
)


KINDS = {
    "classic": Classic,
    "balanced": Detectors,
    "accurate": partial(Detectors, object_banks=SHAPE_AND_TEXTURE),
}


def feature_map(kind, shape=SHAPE, colour=False, cell=4, **settings):
    return KINDS[kind](Framing("object", *shape, colour), cell, **settings)


@cache
def features(kind, shape=SHAPE, colour=False, **settings):
    run = feature_map(kind, shape, colour, **settings).runner()
    return lambda images: features_of(run(images))


def gradient_x(image, smooth=0):
    run = Runner(lambda pixels: sobel(pixels, *image.shape, smooth)[0], np.float32, image.shape)
    return run(image[None].astype(np.float32))[0]


def test_classic_features_match_an_independent_implementation(images):
    golden = json.loads((ROOT / "tests/data/classic-golden.json").read_text())["features"]
    np.testing.assert_allclose(features("classic", (28, 28))(images[:12]), golden, atol=1e-4)


ORACLES = pytest.mark.parametrize(
    ("preset", "formulas", "tolerance"),
    [("classic", oracle.classic_features, 1e-4), ("balanced", oracle.balanced_features, 1e-3)],
)


@ORACLES
@given(image=PICTURES)
@example(image=np.zeros(SHAPE, np.uint8))
@example(image=np.full(SHAPE, 255, np.uint8))
@example(image=EDGE[0])
@example(image=EDGE[1])
@example(image=~EDGE[0])
@example(image=~EDGE[1])
def test_features_match_the_formulas(preset, formulas, tolerance, image):
    np.testing.assert_allclose(features(preset)(image[None])[0], formulas(image), atol=tolerance)


@ORACLES
@pytest.mark.parametrize("cell", [3, 6])
def test_odd_and_even_cells_match_the_formulas(preset, formulas, tolerance, cell, images):
    image = images[0, 2:26, 5:23]
    found = features(preset, image.shape, cell=cell)(image[None])[0]
    np.testing.assert_allclose(found, formulas(image, cell), atol=tolerance)


def test_the_classic_maps_average_to_its_features(images):
    maps = Runner(
        lambda pixels: feature_map("classic", (28, 28)).detect(pixels).maps, np.float32, (28, 28)
    )(images[:1])
    pooled = maps.reshape(7, 7, 4, 7, 4).mean(axis=(2, 4)).ravel()
    expected = oracle.classic_features(images[0])
    np.testing.assert_allclose(pooled / np.linalg.norm(pooled), expected, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("smooth", [0, 1])
def test_features_are_the_same_in_any_batch(kind, smooth, images):
    run = features(kind, (28, 28), smooth=smooth)
    assert (run(images[:9]) == np.concatenate([run(image[None]) for image in images[:9]])).all()


@given(image=PICTURES)
def test_every_accurate_feature_has_a_name_and_is_finite(image):
    values = features("accurate")(image[None])
    assert np.isfinite(values).all()
    assert values.size == len(set(feature_map("accurate").channels)) * 5 * 7


@pytest.mark.parametrize(
    ("row", "response"),
    [([10, 10, 10, 90, 90], [0, 320, 320]), ([10, 10, 90, 90, 90], [320, 320, 0])],
)
def test_sobel_responds_where_the_edge_is(row, response):
    assert gradient_x(np.array([row] * 5))[1:-1, 1:-1].tolist() == [response] * 3


@pytest.mark.parametrize("sigma", [0.6, 1, 2])
def test_one_smoothed_pass_equals_smoothing_then_differentiating(images, sigma):
    smoothed = gaussian_filter(images[0].astype(float), sigma, mode="nearest", truncate=3)
    two_passes = correlate(smoothed, oracle.SOBEL)
    np.testing.assert_allclose(
        gradient_x(images[0], sigma)[1:-1, 1:-1], two_passes[1:-1, 1:-1], atol=1e-2
    )


def test_the_other_presets_smooth_a_frame_whose_borders_go_on(images):
    def maps(image, smooth):
        detect = feature_map("accurate", image.shape, smooth=smooth).detect
        return Runner(lambda pixels: detect(pixels).maps, np.float32, image.shape)(image[None])[0]

    image = images[0, 8:, 4:20].astype(float)
    smoothed = gaussian_filter(np.pad(image, 2, "edge"), 1, mode="nearest", truncate=3)
    np.testing.assert_allclose(maps(image, 1), maps(smoothed, 0)[:, 2:-2, 2:-2], atol=1e-5)


def test_a_hue_fires_its_own_detector():
    names = feature_map("balanced", colour=True).channels
    red = np.full((1, *SHAPE, 3), (200, 40, 120), np.uint8)
    totals = features("balanced", colour=True)(red).reshape(len(names), -1).mean(axis=1)
    assert {name for name, total in zip(names, totals, strict=True) if total > 0.01} == {
        "red",
        "brightness",
    }


def test_coarse_detectors_see_the_frame_at_half_its_size(images):
    doubled = images[:2].repeat(2, axis=1).repeat(2, axis=2)
    both = Detectors(Framing("object", 56, 56), 8, has_coarse=True)
    coarse = np.split(features_of(both.runner()(doubled)), 2, axis=1)[1]
    np.testing.assert_allclose(coarse, features("balanced", (28, 28))(images[:2]), atol=1e-5)
    assert both.channels[13] == "coarse edge 0°"
