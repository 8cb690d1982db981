import json
import math
import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from limner import LimnerError, Model
from limner.results.words import percent
from limner_exporter import export
from limner_exporter.assessing.comparison import sign_test
from limner_exporter.assessing.evaluation import evaluate
from limner_exporter.assessing.quality import summarise
from tests.support.environment import SAMPLE, limner, refusal

KNOWN = ["Coat", "Pullover", "Shirt"]


def save(folder, images, labels):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def home(sample, tmp_path_factory):
    """Pictures of three classes in train/ and test/, and tops.onnx, made from the first."""
    folder = tmp_path_factory.mktemp("tops")
    for part in ("train", "test"):
        rows = np.flatnonzero(np.isin(sample[f"{part}_labels"], KNOWN))[:45]
        save(folder / part, sample[f"{part}_images"][rows], sample[f"{part}_labels"][rows])
    files = sorted(folder.glob("train/*/*"))
    export(files, [file.parent.name for file in files], folder / "tops.onnx", preset="classic")
    return folder


@pytest.fixture(scope="module")
def tops(home):
    return Model.load(home / "tops.onnx")


def test_figures_agree_with_the_predictions(model, sample, images):
    figures, predictions = evaluate(model, SAMPLE).figures(), model.classify_batch(images)
    pairs = list(zip(predictions, sample["test_labels"], strict=True))
    assert figures["accuracy"] == np.mean([p.best_guess == label for p, label in pairs])
    assert figures["coverage"] == np.mean([bool(p.label) for p in predictions])
    answered = [p.label == label for p, label in pairs if p.label]
    assert figures["accuracy_when_answered"] == pytest.approx(np.mean(answered), abs=1e-6)
    confusion = np.array(figures["confusion"])
    assert np.trace(confusion) == round(figures["accuracy"] * len(images))
    for name, axis in [("recall", 1), ("precision", 0)]:
        expected = confusion.diagonal() / confusion.sum(axis)
        assert [row[name] for row in figures["classes"]] == pytest.approx(expected, abs=1e-6)
    wrong = {f"image {row}" for row, (p, label) in enumerate(pairs) if p.best_guess != label}
    assert {mistake["file"] for mistake in figures["mistakes"]} == wrong


def test_calibration_error_weighs_each_bin():
    is_right = np.array([True, False, True, True])
    figures = summarise(is_right, is_right, np.array([0.9, 0.9, 0.6, 1.0]))
    assert figures["calibration_error"] == pytest.approx((2 * 0.4 + 0.4 + 0) / 4)


def test_folder_names_match_loosely_and_the_rest_count_as_wrong(
    model, sample, images, tmp_path, caplog
):
    kinds = {"t-shirt_top": "T-shirt/top", "ankle_boot": "Ankle boot", "hat": "Bag"}
    save(tmp_path, [images[sample["test_labels"] == kind][0] for kind in kinds.values()], kinds)
    (tmp_path / "ankle_boot/b.png").write_text("broken")
    figures = evaluate(model, tmp_path).figures()
    assert figures["accuracy"] == 0.5
    (hat,) = figures["lacking_classes"]
    assert (hat["label"], hat["images"], hat["taken_for"]) == ("hat", 1, {"Bag": 1})
    assert [entry["file"] for entry in figures["unreadable"]] == [f"{tmp_path}/ankle_boot/b.png"]
    assert "b.png" in caplog.text
    lines = limner("evaluate", "fashion", tmp_path).stdout.splitlines()
    assert ["Dress", "0", "–", "–", "–"] in [line.split() for line in lines]
    assert [line for line in lines if line.startswith("hat ") and line.endswith("Bag (1)")]


def test_data_of_other_classes_is_refused(model, images, tmp_path):
    np.savez(tmp_path / "set.npz", images=images[:2], labels=["cat", "dog"])
    with pytest.raises(LimnerError, match="none of the data's labels"):
        evaluate(model, tmp_path / "set.npz")


def test_training_images_are_left_out_and_counted(home, tops, tmp_path):
    clean = evaluate(tops, home / "test").figures()
    mixed = shutil.copytree(home / "test", tmp_path / "mixed")
    (mixed / "Coat/0-broken.png").write_text("no picture")
    first, second, *_ = sorted(home.glob("train/Coat/*"))
    shutil.copy(first, mixed / "Coat/renamed.png")
    Image.open(second).save(mixed / "Coat/converted.bmp")
    figures = evaluate(tops, mixed).figures()
    assert figures["left_out"] == {"training_images": 2, "near_copies": None}
    assert figures["images"] == clean["images"] + 1
    assert figures["confusion"] == clean["confusion"]


def test_near_copies_are_left_out_with_the_training_data(home, tops, tmp_path):
    mixed = shutil.copytree(home / "test", tmp_path / "mixed")
    for file in sorted(home.glob("train/Coat/*"))[:3]:
        Image.open(file).save(mixed / f"Coat/again-{file.stem}.jpg", quality=90)
    assert evaluate(tops, mixed).figures()["images"] == 48
    figures = evaluate(tops, mixed, training_data=home).figures()
    assert (figures["images"], figures["left_out"]["near_copies"]) == (45, 3)


def test_with_only_training_images_it_shows_the_held_out_figures(home, tops, tmp_path):
    report = tmp_path / "r.html"
    arguments = "evaluate", home / "tops.onnx", home / "train", "--against", home / "tops.onnx"
    text, held_out = limner(*arguments, "--report", report).stdout, tops.card.held_out["accuracy"]
    assert "45 training images" in text
    assert percent(held_out, 2) in text
    assert "100.00%" not in text.partition("coverage")[0]
    assert "No image is left" in report.read_text()
    figures = json.loads(json.dumps(evaluate(tops, home / "train").figures(), allow_nan=False))
    assert (figures["images"], figures["accuracy"]) == (0, None)


def test_each_target_setting_gives_its_row(model):
    rows = evaluate(model, SAMPLE).figures()["targets"]
    met = [row for row in rows if row["min_confidence"] is not None]
    assert {row["is_promised"] for row in met} == {True, False}
    assert (rows[-1]["min_confidence"], rows[-1]["is_promised"]) == (None, False)
    assert (settings := [row["min_confidence"] for row in met]) == sorted(settings)
    for row in met:
        strict = Model(model.file, min_confidence=row["min_confidence"])
        figures = evaluate(strict, SAMPLE).figures()
        assert figures["coverage"] == row["coverage"]
        assert 1 - figures["accuracy_when_answered"] == pytest.approx(row["error"], abs=2e-6)
        assert row["error"] <= row["target_error"]


def test_two_models_are_compared_image_by_image(model, sample, images):
    old = Model.load("fashion-classic")
    was, now = (
        np.array([p.best_guess for p in each.classify_batch(images)]) == sample["test_labels"]
        for each in (old, model)
    )
    against = evaluate(model, SAMPLE, against=old).figures()["against"]
    for name, flags in [("fixed", now & ~was), ("broken", was & ~now)]:
        assert [e["file"] for e in against[name]] == [f"image {r}" for r in np.flatnonzero(flags)]
    assert (against["old"]["accuracy"], against["better"]) == (was.mean(), "new")
    assert evaluate(old, SAMPLE, against=model).figures()["against"]["better"] == "old"
    same = evaluate(model, SAMPLE, against=model).figures()["against"]
    assert (same["p_value"], same["more_than_chance"]) == (1, False)


def test_the_old_models_training_images_are_left_out_of_a_comparison(home, tops):
    classic = Model.load("fashion-classic")
    against = evaluate(classic, home / "train", against=tops).figures()["against"]
    assert (against["images"], against["fixed"], against["broken"]) == (0, [], [])


@pytest.mark.parametrize("column", ["group", "note"])
def test_repeats_add_no_certainty(model, home, tops, tmp_path, column):
    rows = [
        f"{file},{file.parent.name},{number}" for number, file in enumerate(home.glob("test/*/*"))
    ]
    results = []
    for repeats in (1, 8):
        (table := tmp_path / "t.csv").write_text(
            "\n".join([f"path,label,{column}", *rows * repeats])
        )
        figures = evaluate(model, table, against=tops).figures()
        promises = [row["is_promised"] for row in figures["targets"]]
        results.append((figures["against"]["p_value"], promises))
    assert results[0] == results[1]


def test_a_model_built_from_repeats_promises_nothing_on_repeats(sample, tmp_path):
    def repeated(part, count):
        rows = np.flatnonzero(np.isin(sample[f"{part}_labels"], ["Sneaker", "Trouser"]))[:count]
        return {name: sample[f"{part}_{name}"][rows.repeat(6)] for name in ("images", "labels")}

    export(*repeated("train", 40).values(), tmp_path / "m.onnx", preset="classic")
    np.savez(tmp_path / "set.npz", **repeated("test", 12))
    ten_percent, *_ = evaluate(Model.load(tmp_path / "m.onnx"), tmp_path / "set.npz").figures()[
        "targets"
    ]
    assert ten_percent["coverage"] > 0.5
    assert (ten_percent["error"], ten_percent["is_promised"]) == (0, False)


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_paired_test_is_exact(better, worse):
    total = better + worse
    as_uneven = [k for k in range(total + 1) if abs(2 * k - total) >= abs(better - worse)]
    expected = sum(math.comb(total, k) for k in as_uneven) / 2**total
    assert sign_test(better, worse) == pytest.approx(expected)


@given(st.integers(0, 10_000))
def test_a_share_is_never_rounded_in_the_models_favour(count):
    assert percent(count / 10_000, 2) == f"{count // 100}.{count % 100:02}%"
    assert percent(count / 10_000) == f"{count // 100}.{count % 100 // 10}%"
    assert 0 <= round(100 * float(percent(count / 10_000, up=True)[:-1])) - count < 10


def test_large_frames_are_never_all_held(images, tmp_path, monkeypatch):
    monkeypatch.setattr("limner_exporter.assessing.answers.available_cpus", lambda: 2)
    options = {"preset": "classic", "framing": "scene", "size": (224, 224), "cell": 56}
    export(images[:4], ["a", "b"] * 2, tmp_path / "m.onnx", **options)
    np.savez(tmp_path / "set.npz", images=images[:200], labels=["a", "b"] * 100)
    model = Model.load(tmp_path / "m.onnx")
    evaluate(model, tmp_path / "set.npz")  # so that no import is counted
    tracemalloc.start()
    evaluate(model, tmp_path / "set.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 224 * 224 / 2


def test_a_report_never_replaces_a_model(home):
    model = home / "tops.onnx"
    assert "cannot write" in refusal("evaluate", "fashion", home, "--report", model)
    assert Model.load(model).labels == KNOWN
