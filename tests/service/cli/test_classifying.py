import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from limner.cli import cli
from limner.cli.classifying import _csv_file
from limner.results.prediction import ClassProbability, Outcome, Prediction
from tests.support.environment import ROOT, SNEAKER
from tests.support.layouts import contents, lay_out


def classify(*words):
    return CliRunner().invoke(cli, ["classify", *map(str, words)], catch_exceptions=False)


def test_export_reads_the_answered_rows_of_a_table_saved_anywhere(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(lay_out(tmp_path, "out/keep"))
    shutil.copy(SNEAKER, "=1+1.png")
    shutil.copy(ROOT / "samples/bag.png", "b, c.png")
    Image.fromarray(np.zeros((28, 28), np.uint8)).save("blank.png")
    table = classify("=1+1.png", "b, c.png", "blank.png", "--csv", "--top-k=2").stdout_bytes
    rows = list(csv.DictReader(io.StringIO(table.decode())))
    assert [row["outcome"] for row in rows] == ["answered", "answered", "unfamiliar"]
    assert float(rows[0]["probability_1"]) > float(rows[0]["probability_2"]) >= 0
    Path("labels.csv").write_bytes(table)
    assert contents(tmp_path / "labels.csv") == {"=1+1.png": "Sneaker", "b, c.png": "Bag"}
    assert "blank.png): it has no label" in caplog.text


def test_labels_stay_text_in_a_spreadsheet_and_come_back_whole(tmp_path):
    labels = ["=HYPERLINK(1)", "+1", "-x", "@a", "NA", "1.0", "'=y", 'é "靴"\n;']
    expected = {f"{number}.png": label for number, label in enumerate(labels)}
    table = _csv_file(
        [
            (tmp_path / name, Prediction(Outcome.ANSWERED, c, c, top=(ClassProbability(c, 1),)))
            for name, c in expected.items()
        ]
    )
    assert table.startswith(b"\xef\xbb\xbffile,label,")
    cells = [cell for row in csv.reader(io.StringIO(table.decode())) for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert contents(lay_out(tmp_path, expected, set_csv=table) / "set.csv") == expected


@pytest.mark.parametrize("is_served", [False, True])
def test_thresholds_and_top_k(server, model, is_served):
    def result(*flags):
        target = ["--target", server.target] * is_served
        return json.loads(classify(SNEAKER, "--json", *flags, *target).stdout)

    plain = result("--top-k=3")
    assert [entry["label"] for entry in plain["top"]] == [
        label for label, _ in model.classify(SNEAKER, top_k=3).top
    ]
    assert (plain["label"], plain["model_version"]) == ("Sneaker", model.version)
    assert result("--min-confidence=1")["outcome"] == "unsure"
    declined = result("--max-strangeness=0")
    assert (declined["outcome"], bool(declined["sign"])) == ("unfamiliar", True)


def test_the_best_classes_in_plain_text():
    assert "%); Sneaker " in classify(SNEAKER, "--top-k=2").stdout
