import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from limner import Model, Outcome
from limner.drawing.colours import evidence_picture
from limner.drawing.explanation import draw_explanation
from limner.drawing.style import styled_figure, wrapped
from limner.results.prediction import ClassProbability
from limner.results.words import in_words
from limner_exporter import export
from tests.support.environment import SNEAKER, limner, refusal


@pytest.fixture(scope="module")
def explanation(model):
    return model.explain(SNEAKER)


def declined(explanation, outcome, first=0.993, second=0.001, sign=""):
    top = ClassProbability("Sneaker", first), ClassProbability("Sandal", second)
    changes = {"outcome": outcome, "label": "", "confidence": first, "top": top, "sign": sign}
    return replace(explanation, prediction=replace(explanation.prediction, **changes))


def test_each_sign_has_its_own_reason_and_no_probability(explanation, model, awkward_model):
    signs = {"a sign of a later version", *model.card.signs, *Model.load(awkward_model).card.signs}
    sentences = {in_words(declined(explanation, Outcome.UNFAMILIAR, sign=sign)) for sign in signs}
    assert len(sentences) == len(signs)
    assert all("Sneaker" in sentence and "%" not in sentence for sentence in sentences)
    assert "blank" in in_words(model.explain(np.zeros((28, 28), np.uint8)))


def test_only_a_close_call_is_called_close(explanation):
    assert "close" in in_words(declined(explanation, Outcome.UNSURE, 0.45, 0.41))
    assert "close" not in in_words(declined(explanation, Outcome.UNSURE, 0.23, 0.05))


def test_the_words_and_the_tint_point_to_the_same_cell(explanation):
    evidence = np.zeros_like(explanation.evidence)
    evidence[2, 6, 0], evidence[5, 0, 6], evidence[6, 0, 6] = 1, 2, -3
    planted = replace(explanation, evidence=evidence)
    assert planted.strongest() == (2, 6, 0)
    assert "bottom left" in in_words(planted)
    assert explanation.detectors[2] in in_words(planted)
    (_, green, _), (red, *_) = evidence_picture(planted)[[-1, 0], [0, -1]]
    assert (green, red) == tuple(evidence_picture(planted)[[-1, 0], [0, -1]].max(axis=1))
    assert "counts most" not in in_words(replace(explanation, evidence=-np.abs(evidence)))


def test_a_networks_figure_names_no_detector(explanation, tmp_path):
    planes = {name: getattr(explanation, name)[:1] for name in ("maps", "features", "evidence")}
    network = replace(explanation, detectors=("mobilenet",), **planes)
    draw_explanation(network, SNEAKER, tmp_path / "why.svg", is_served=False)
    assert "Where the evidence is" in (text := (tmp_path / "why.svg").read_text())
    assert "detector" not in text


def test_explain_finds_the_pictures_in_the_data_or_says_why_it_has_none(sample, tmp_path):
    images, labels = sample["train_images"][:40], sample["train_labels"][:40]
    export(images, labels, tmp_path / "m.onnx", preset="classic")
    np.savez(data := tmp_path / "set.npz", images=images, labels=labels)
    command = "explain", SNEAKER, "--model", tmp_path / "m.onnx", "-o", tmp_path / "why.svg"
    numbers = json.loads(limner(*command, "--json").stdout)
    assert {"kernel", "vote"} <= set(numbers["look_alikes"][0])
    without = (tmp_path / "why.svg").read_text()
    limner(*command, "--data", data)
    with_data = (tmp_path / "why.svg").read_text()
    assert ("add --data" in without, "add --data" in with_data) == (True, False)
    assert with_data.count("<image") >= without.count("<image") + 3
    assert "no --target" in refusal(*command, "--data", data, "--target", "127.0.0.1:1")


def test_labels_that_no_font_has_still_differ(tmp_path):
    drawn = []
    for label in ("靴", "鞄"):
        with styled_figure(1, 0.3, tmp_path / "label.png") as figure:
            figure.text(0, 0.2, label)
        drawn.append(np.asarray(Image.open(tmp_path / "label.png")))
    assert (drawn[0] != drawn[1]).any()


@given(st.text("ab _", max_size=120), st.integers(8, 40), st.integers(1, 3))
def test_labels_that_share_a_start_fit_and_stay_apart(start, width, lines):
    first, second = (wrapped(f"{start}_{number}", width, lines) for number in (17, 18))
    assert first != second
    assert len(first.splitlines()) <= lines
    assert max(map(len, first.splitlines())) <= width
