import dataclasses
import json
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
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
from limner.results.table import Results
from tests.support.pictures import shape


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
        ({"pod/cpu.max": "100000 100000", "pod/app/cpu.max": "max 100000"}, 1),
        ({"other/cpu.max": "100000 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/old/cpu.cfs_quota_us": "50000", "cpu/old/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_quota_on_the_cgroup_or_a_parent_caps_the_cpus(tmp_path, files, most):
    (membership := tmp_path / "cgroup").write_text("2:cpu,cpuacct:/old/app\n0::/pod/app\n")
    unlimited = available_cpus(tmp_path, membership)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_cpus(tmp_path, membership) == (most or unlimited)


def test_a_model_goes_to_a_process_pool_with_its_thresholds(images):
    strict = Model.load(min_confidence=0.99)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(strict.classify_batch, images).result() == strict.classify_batch(images)


def test_a_prediction_has_a_sign_only_if_unfamiliar_and_a_label_only_if_answered(images):
    model = Model.load(min_confidence=0.9)
    predictions = model.classify_batch([*images, 0 * images[0]])
    assert len({prediction.outcome for prediction in predictions}) == 3
    for each in predictions:
        is_strange = each.strangeness > model.thresholds.max_strangeness
        assert (each.sign in model.card.signs) == is_strange == (each.outcome == Outcome.UNFAMILIAR)
        assert each.label == (each.best_guess if each.outcome == Outcome.ANSWERED else "")
        assert each.model_version == model.version


@given(are_readable=st.lists(st.booleans(), max_size=40), cut=st.integers(0, 40))
def test_results_have_a_row_for_each_input(model, images, are_readable, cut):
    batch = [image if ok else b"?" for image, ok in zip(images, are_readable, strict=False)]
    results = model.results(batch)
    assert (~results.has(Outcome.UNREADABLE)).tolist() == are_readable
    rejoined = Results.join([results.rows(0, cut), results.rows(cut, 40)])
    assert rejoined.predictions(2) == [model.classify(image, top_k=2) for image in batch]


@pytest.mark.parametrize("thresholds", [(0.0, 0.5), (0.95, 1.0), (1.0, 1e6)])
def test_a_requests_thresholds_decide_as_the_graphs_do(model, images, thresholds):
    graph = Model.load(min_confidence=thresholds[0], max_strangeness=thresholds[1])
    batch = [*images, b"?"]
    assert model.results(batch).with_thresholds(*thresholds).predictions() == graph.classify_batch(
        batch
    )


@given(k=st.integers(1, 120), seed=st.integers(0, 99))
def test_the_top_classes_are_the_best_with_ties_in_order(k, seed):
    scores = np.random.default_rng(seed).integers(0, 30, (5, 100)).astype(np.float32)
    classes, _ = Results(*[None] * 7, scores, scores).top(k)
    assert classes.tolist() == [sorted(range(100), key=lambda i: -row[i])[:k] for row in scores]


def test_a_slow_model_shares_a_small_batch_among_threads(images, monkeypatch):
    model, meeting = Model.load(threads=2), threading.Barrier(2, timeout=30)
    model.seconds_an_image, run = 0.06, model.run
    monkeypatch.setattr(model, "run", lambda framed: (meeting.wait(), run(framed))[1])
    assert len(model.classify_batch(images[:2])) == 2


def test_an_outcome_equals_its_name_and_json_writes_it_so(model):
    prediction = model.classify(b"?")
    assert prediction.outcome == "unreadable" == str(Outcome.UNREADABLE)
    assert json.loads(json.dumps(dataclasses.asdict(prediction)))["outcome"] == "unreadable"
