"""The published networks. These tests download their weights, once."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from limner import Model
from limner.images.framing import Framing
from limner_exporter import export
from limner_exporter.features import dinov2, mobilenet
from limner_exporter.features.feature_map import features_of
from limner_exporter.features.network import standardised
from limner_exporter.features.weights import WeightsError
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import op
from tests.data.networks.write import HERE, pictures
from tests.support.environment import require

REFERENCE, PICTURES = np.load(HERE / "reference.npz"), pictures()


def weights_of(network):
    try:
        return network.PUBLISHED.load()
    except WeightsError as error:
        require(False, str(error))


def run(step, pixels):
    def from_pixels(images):
        return step(standardised(op.cast(op.transpose(images, perm=[0, 3, 1, 2]), to=np.float32)))

    return Runner(from_pixels, np.uint8, pixels.shape[1:])(pixels)[0]


@pytest.mark.parametrize("name", PICTURES)
def test_mobilenet_gives_what_timm_does(name):
    weights = weights_of(mobilenet)
    last = run(lambda planes: mobilenet.layers(planes, weights).last, PICTURES[name])
    np.testing.assert_allclose(last[::48], REFERENCE[f"mobilenet_{name}_maps"], atol=2e-3)
    np.testing.assert_allclose(last.mean((1, 2)), REFERENCE[f"mobilenet_{name}_mean"], atol=1e-3)


def test_dinov2_with_no_short_cuts_gives_what_transformers_does():
    weights = weights_of(dinov2)
    tokens = run(lambda planes: dinov2.published_tokens(planes, weights), PICTURES["oblong"])
    np.testing.assert_allclose(tokens[::64], REFERENCE["dinov2_oblong_tokens"], atol=5e-3)


@pytest.fixture(scope="module")
def quick_dinov2():
    weights_of(dinov2)
    return dinov2.DinoV2(Framing("scene", 224, 224, colour=True), 56).runner()


def test_the_short_cuts_barely_turn_the_class_token(quick_dinov2):
    token = quick_dinov2(PICTURES["square"])[0, :384]
    published = REFERENCE["dinov2_square_tokens"][0]
    assert token @ published / np.linalg.norm(published) > 0.95


def test_dinov2_owes_nothing_to_the_batch(quick_dinov2, monkeypatch):
    square = PICTURES["square"]
    batch = np.concatenate([np.full_like(square, 255), square, ~square])
    alone = quick_dinov2(batch)
    monkeypatch.setattr(quick_dinov2, "rows_a_run", len(batch))
    assert np.isfinite(alone).all()
    np.testing.assert_array_equal(quick_dinov2(batch), alone)


def test_a_grey_frame_is_seen_as_its_colour_twin(images):
    weights_of(mobilenet)
    grey = mobilenet.MobileNet(Framing("scene", 28, 28), 4, seen=(96, 96))
    colour = replace(grey, framing=replace(grey.framing, colour=True))
    twins = np.repeat(images[:2, :, :, None], 3, axis=3)
    expected = features_of(colour.runner()(twins))
    np.testing.assert_allclose(features_of(grey.runner()(images[:2])), expected, atol=1e-5)


@pytest.fixture(scope="module")
def exported(sample, tmp_path_factory):
    weights_of(mobilenet)
    path = tmp_path_factory.mktemp("networks") / "garments.onnx"
    rows = np.flatnonzero(np.isin(sample["train_labels"], ["Bag", "Sneaker", "Trouser"]))[:60]
    export(sample["train_images"][rows], sample["train_labels"][rows], path, features="mobilenet")
    return path


def test_a_mobilenet_model_is_one_standard_file_that_classifies(exported, sample):
    assert {node.domain for node in onnx.load(exported).graph.node} == {""}
    model = Model.load(exported)
    assert model.card.recipe["features"] == "mobilenet"
    assert model.card.framing.shape == (28, 28)
    rows = np.isin(sample["test_labels"], model.card.labels)
    guesses = [each.best_guess for each in model.classify_batch(sample["test_images"][rows])]
    assert np.mean(guesses == sample["test_labels"][rows]) > 0.9


def test_a_mobilenet_answer_owes_nothing_to_the_batch(exported, images):
    session = Model.load(exported)._session
    together = session.run(["scores", "strangeness"], images[:5])
    for row in range(5):
        alone = session.run(["scores", "strangeness"], images[row : row + 1])
        assert all(np.array_equal(a[0], b[row]) for a, b in zip(alone, together, strict=True))


def test_explain_finds_the_garment(exported, sample):
    sneaker = sample["test_images"][sample["test_labels"] == "Sneaker"][0]
    explanation = Model.load(exported).explain(sneaker)
    (evidence,) = explanation.evidence
    row, column = np.unravel_index(evidence.argmax(), evidence.shape)
    assert explanation.framed[4 * row : 4 * row + 4, 4 * column : 4 * column + 4].max() > 50
    assert explanation.look_alikes[0].label == "Sneaker"
