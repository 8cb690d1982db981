import re

import numpy as np
import pytest
from PIL import Image

from limner import Model
from limner.results.words import percent
from limner_exporter import export
from limner_exporter.assessing.evaluation import evaluate
from limner_exporter.assessing.report import write_report
from tests.support.browser import PHONE, chromium, expect, watched_page, width_of


@pytest.fixture(scope="module")
def phone():
    with chromium() as browser, watched_page(browser, viewport=PHONE) as page:
        yield page


def shown(page, evaluation, folder):
    write_report(evaluation, folder / "report.html")
    page.goto((folder / "report.html").as_uri())
    return evaluation.figures()


def test_every_mistake_and_unreadable_file_can_be_found(phone, model, sample, images, tmp_path):
    labels = [label.partition("/")[0] for label in sample["test_labels"][:120]]
    for number, label in enumerate(labels[:60] + ["帽子 🎩"] * 60):
        (folder := tmp_path / "test" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[number]).save(folder / f"{'long' * 30}-{number}.png")
    for number in range(30):
        (tmp_path / f"test/Bag/cut-{number}.png").write_bytes(b"\x89PNG")
    old = Model.load("fashion-classic")
    figures = shown(phone, evaluate(model, tmp_path, against=old), tmp_path)

    mistakes, last = phone.locator("#mistakes"), figures["mistakes"][-1]["file"]
    expect(mistakes.locator("output")).to_have_text(f"{len(figures['mistakes'])} in all")
    expect(mistakes.get_by_text(last)).to_be_hidden()
    mistakes.get_by_role("searchbox").fill(last.rpartition("long")[2].upper())
    expect(mistakes.locator("code:visible")).to_have_text([last])
    expect(phone.locator("#unreadable code")).to_have_count(30)
    expect(phone.locator("#confusion tr").last).to_contain_text("帽子 🎩 (not in the model)")
    expect(phone.locator("body > p").first).to_contain_text(f"the part “test” of {tmp_path}")
    expect(phone.locator(".cards b").nth(1)).to_have_text(percent(figures["coverage"]))
    dot, curve = phone.locator("#in-force"), phone.locator("polyline").get_attribute("points")
    assert f"{dot.get_attribute('cx')},{dot.get_attribute('cy')}" in curve.split()
    assert width_of(phone) == PHONE["width"]


def test_many_classes_come_weakest_first_and_whole(phone, images, tmp_path):
    labels = [f"Latin_alphabet_character_number_{number}" for number in range(30)]
    export(images[:30], labels, tmp_path / "m.onnx", preset="classic")
    dimmed = images[:30] - images[:30] // 16
    np.savez(tmp_path / "set.npz", images=dimmed, labels=[*labels[:28], labels[29], labels[28]])
    shown(phone, evaluate(Model.load(tmp_path / "m.onnx"), tmp_path / "set.npz"), tmp_path)
    weakest = phone.locator("#classes tbody tr").first.locator("td")
    expect(weakest.first).to_have_text(labels[28])
    expect(weakest.last).to_have_text(f"{labels[29]} (1)")
    expect(phone.locator("#classes tbody tr")).to_have_count(30)
    expect(phone.locator("#pairs tbody tr")).to_have_count(2)
    assert width_of(phone) == PHONE["width"]


def test_the_report_is_self_contained_and_labels_stay_text(awkward_model, images, tmp_path):
    model = Model.load(awkward_model)
    np.savez(tmp_path / "set.npz", images=images[:20], labels=model.labels * 10)
    write_report(evaluate(model, tmp_path / "set.npz"), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;img src=x" in page
    assert page.count("<img") == page.count('<img src="data:image/') > 3
    assert not re.search("https?:", page)
