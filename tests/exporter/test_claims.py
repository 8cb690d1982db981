"""The accuracy that the docs claim, on all of Fashion-MNIST's test images."""

import numpy as np
import onnxruntime
import pytest

from limner import Outcome
from limner.images.framing import Framing
from limner_exporter import export
from limner_exporter.assessing.evaluation import evaluate
from limner_exporter.features.classic import Classic
from limner_exporter.features.feature_map import features_of
from tests.support.environment import full_fashion
from tests.support.faithfulness import margins_lost
from tests.support.pictures import encoded, perturbations, photographed


@pytest.fixture(scope="module")
def test():
    return full_fashion("test")


def accuracy(model, images, test):
    guesses = [model.labels.index(p.best_guess) for p in model.classify_batch(images)]
    return np.mean(guesses == test.classes[: len(guesses)])


def test_the_published_recipe_under_plain_onnxruntime(test, tmp_path):
    export("fashion-mnist", output=tmp_path / "m.onnx", preset="classic", limit=20_000)
    (scores,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        ["scores"], {"images": test.images}
    )
    assert 0.828 <= np.mean(scores.argmax(axis=1) == test.classes) <= 0.843


def test_one_mean_a_class(test):
    train = full_fashion("train").take(np.arange(20_000))
    run = Classic(Framing("scene", 28, 28), 4).runner()
    features = features_of(run(train.images))
    z, test_z = (
        (f - features.mean(0)) / (features.std(0) + 1e-6)
        for f in (features, features_of(run(test.images)))
    )
    distances = [np.linalg.norm(test_z - z[train.classes == c].mean(0), axis=1) for c in range(10)]
    assert np.mean(np.argmin(distances, axis=0) == test.classes) == pytest.approx(0.756, abs=0.001)


def test_fashion_is_accurate_and_calibrated(model, test):
    evaluation = evaluate(model, "fashion-mnist")
    figures, surest = evaluation.figures(), np.argsort(-evaluation.answers.confidence)[:9000]
    assert (model.framing.frame_pixels(test.images) == test.images).all()
    assert figures["accuracy"] >= 0.93
    assert figures["coverage"] >= 0.95
    assert figures["calibration_error"] <= 0.02
    assert evaluation.answers.is_right[surest].mean() >= 0.97


def test_fashion_is_robust(model, test):
    clean = accuracy(model, test.images, test)
    for name, images in perturbations(test.images, np.random.default_rng(0)).items():
        assert clean - accuracy(model, images, test) <= (0.05 if "shift" in name else 0.02), name


def test_files_score_as_pixels_do(model, test):
    images = test.images[:3000]
    clean = accuracy(model, images, test)
    for change in (lambda image: image, np.invert, photographed):
        assert clean - accuracy(model, [encoded(change(image)) for image in images], test) <= 0.02


def test_inverted_pixels_are_right_or_declined(model, test):
    plain, inverted = (model.classify_batch(images) for images in (test.images, ~test.images))
    changed = [
        b
        for a, b in zip(plain, inverted, strict=True)
        if b.outcome == Outcome.ANSWERED and a.best_guess != b.best_guess
    ]
    assert sum(prediction.confidence > 0.9 for prediction in changed) == 0


def test_the_evidence_is_faithful(model, test):
    lost = margins_lost(model, test.images[:1000])
    for kind, least in {"probabilities": 3, "scores": 2}.items():
        most_evidence, random = lost[kind]
        assert most_evidence >= least * random > 0, kind
