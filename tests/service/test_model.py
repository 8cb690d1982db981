import json

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from limner import LimnerError, Model, Outcome
from limner.cpus import available_cpus
from limner.model.file import BUNDLED, ModelFile, model_path
from limner.model.parity import check_parity
from limner.model.providers import Session
from tests.support.pictures import shape

FASHION = model_path("fashion").read_bytes()


def with_card(**changes):
    edited = onnx.load_from_string(FASHION)
    (entry,) = (entry for entry in edited.metadata_props if entry.key == "limner")
    entry.value = json.dumps(json.loads(entry.value) | changes)
    return edited.SerializeToString()


@pytest.fixture(scope="module", params=BUNDLED)
def bundled(request):
    return Model.load(request.param)


def test_the_bundled_models_are_small():
    assert sum(model_path(name).stat().st_size for name in BUNDLED) < 10**7


def test_plain_onnxruntime_gives_the_same_answers(bundled, sample, images):
    (scores,) = onnxruntime.InferenceSession(bundled.file.data).run(["scores"], {"images": images})
    guesses = [prediction.best_guess for prediction in bundled.classify_batch(images)]
    assert guesses == [bundled.labels[best] for best in scores.argmax(axis=1)]
    assert np.mean(guesses == sample["test_labels"]) > 0.8


@given(rows=st.lists(st.integers(0, 199), min_size=1, max_size=150))
def test_an_answer_does_not_depend_on_its_batch(bundled, images, rows):
    alone = [bundled.classify(images[row], top_k=3) for row in rows]
    assert bundled.classify_batch(images[rows], top_k=3) == alone


def test_large_and_empty_batches(model, images):
    assert model.classify_batch(np.tile(images, (4, 1, 1))) == model.classify_batch(images) * 4
    assert model.classify_batch([]) == model.classify_batch(images[:0]) == []


def test_no_blank_image_is_answered(bundled):
    blanks = [
        np.full((side, side), level, np.uint8)
        for level in range(0, 256, 15)
        for side in (1, 28, 99)
    ]
    predictions = bundled.classify_batch(blanks)
    assert {prediction.outcome for prediction in predictions} == {Outcome.UNFAMILIAR}
    assert np.isfinite([prediction.confidence for prediction in predictions]).all()


def test_strangers_are_declined(model):
    rng = np.random.default_rng(0)
    static = rng.integers(0, 256, (100, 28, 28), np.uint8)
    clouds = gaussian_filter(static, 1.5, axes=(1, 2))
    for strangers in (static, clouds, [shape("cross", rng) for _ in range(100)]):
        assert sum(bool(prediction.label) for prediction in model.classify_batch(strangers)) <= 10


def test_thresholds_move_without_a_rebuild(images):
    def outcomes(**thresholds):
        return [p.outcome for p in Model.load("fashion", **thresholds).classify_batch(images)]

    assert set(outcomes(min_confidence=0, max_strangeness=1e6)) == {Outcome.ANSWERED}
    assert outcomes(min_confidence=0.99).count(Outcome.UNSURE) > 5 * outcomes().count(
        Outcome.UNSURE
    )
    assert outcomes(max_strangeness=0.1).count(Outcome.UNFAMILIAR) > 100


def test_the_prototype_is_the_winners_nearest(bundled, images):
    for image in images[:20]:
        why = bundled.explain(image)
        nearest = why.look_alikes[0]
        assert (nearest.prototype, nearest.label) == (
            why.prediction.prototype,
            why.prediction.best_guess,
        )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "damaged"),
        (b"<html>Not Found</html>", "not ONNX"),
        (FASHION[:100_000], "cut short"),
        (FASHION[:500_000] + bytes(100) + FASHION[500_100:], "checksum"),
        (
            onnx.ModelProto(graph=onnx.GraphProto(name="other")).SerializeToString(),
            "no limner model card",
        ),
        (with_card(format_version=99), "upgrade limner"),
        (with_card(framing=None), "card is damaged"),
        (with_card(labels=["too", "few"]), "card is damaged"),
    ],
    ids=range(8),
)
def test_a_bad_model_file_is_named_with_its_fault(tmp_path, data, message):
    (tmp_path / "bad.onnx").write_bytes(data)
    with pytest.raises(LimnerError, match=f"bad.onnx.*{message}"):
        Model.load(tmp_path / "bad.onnx")


def test_a_provider_that_disagrees_is_refused():
    fashion, classic = map(ModelFile.read, BUNDLED)
    check_parity(Session(fashion.data), fashion, "same")
    with pytest.raises(LimnerError, match="disagrees with the CPU"):
        check_parity(Session(classic.data), fashion, "other")


def test_another_provider_gets_padded_batches_and_the_same_answers(model, images):
    if "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs a second provider that runs without a device")
    assert Model.load(provider="azure").classify_batch(images[:37]) == model.classify_batch(
        images[:37]
    )


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "150000 100000"}, 1),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_a_containers_quota_caps_the_cpus(tmp_path, files, most):
    (tmp_path / "cpu").mkdir()
    unlimited = available_cpus(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert available_cpus(tmp_path) == (most or unlimited)


def test_a_cells_evidence_is_the_margin_lost_without_it(bundled, images):
    why = bundled.explain(images[4])
    winner, runner_up = (
        bundled.labels.index(label) for label in (why.prediction.best_guess, why.runner_up)
    )
    scores = bundled.run(
        images[4]
        * np.kron(1 - np.eye(49, dtype=np.uint8).reshape(49, 7, 7), np.ones((4, 4), np.uint8))
    ).scores
    lost = why.margin - (scores[:, winner] - scores[:, runner_up])
    np.testing.assert_allclose(why.evidence.sum(axis=0).ravel(), lost, atol=1e-3 * abs(why.margin))
