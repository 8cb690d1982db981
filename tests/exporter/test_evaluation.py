import numpy as np
import pytest
from PIL import Image

from limner import LimnerError, Model
from limner_exporter.assessing.evaluation import evaluate
from limner_exporter.assessing.quality import summarise
from limner_exporter.assessing.report import write_report
from tests.support.environment import SAMPLE


def test_figures_agree_with_the_predictions(model, sample, images):
    figures, predictions = evaluate(model, SAMPLE).figures(), model.classify_batch(images)
    pairs = list(zip(predictions, sample["test_labels"], strict=True))
    assert figures["accuracy"] == np.mean([p.best_guess == label for p, label in pairs])
    assert figures["coverage"] == np.mean([bool(p.label) for p in predictions])
    answered = [p.label == label for p, label in pairs if p.label]
    assert figures["accuracy_when_answered"] == pytest.approx(np.mean(answered), abs=1e-6)
    assert np.trace(figures["confusion"]) == round(figures["accuracy"] * len(images))
    assert [row["images"] for row in figures["classes"]] == np.sum(
        figures["confusion"], axis=1
    ).tolist()


def test_calibration_error_weighs_each_bin():
    is_right = np.array([True, False, True, True])
    figures = summarise(is_right, is_right, np.array([0.9, 0.9, 0.6, 1.0]))
    assert figures["calibration_error"] == pytest.approx((2 * 0.4 + 0.4 + 0) / 4)


def test_folder_names_match_loosely_and_the_rest_count_as_wrong(
    model, sample, images, tmp_path, caplog
):
    for folder, label in [
        ("t-shirt_top", "T-shirt/top"),
        ("ankle_boot", "Ankle boot"),
        ("hat", "Bag"),
    ]:
        (tmp_path / folder).mkdir()
        Image.fromarray(images[sample["test_labels"] == label][0]).save(tmp_path / folder / "a.png")
    (tmp_path / "ankle_boot/b.png").write_text("broken")
    assert evaluate(model, tmp_path).figures()["accuracy"] == 0.5
    assert "hat" in caplog.text
    assert "b.png" in caplog.text


def test_data_of_other_classes_is_refused(model, images, tmp_path):
    np.savez(tmp_path / "set.npz", images=images[:2], labels=["cat", "dog"])
    with pytest.raises(LimnerError, match="none of the data's labels"):
        evaluate(model, tmp_path / "set.npz")


def test_the_report_is_self_contained_and_labels_stay_text(awkward_model, images, tmp_path):
    model = Model.load(awkward_model)
    np.savez(tmp_path / "set.npz", images=images[:20], labels=model.labels * 10)
    write_report(evaluate(model, tmp_path / "set.npz"), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;img src=x" in page
    assert page.count("<img") == page.count('<img src="data:image/png') > 3
    assert "http:" not in page
