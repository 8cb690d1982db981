import json
import shutil
import sys
from unittest.mock import ANY

import numpy as np
import pytest
from PIL import Image

from tests.support.environment import ROOT, SAMPLE, SNEAKER, limner, refusal, run
from tests.support.servers import free_port


def test_help_imports_nothing_heavy():
    done = run(sys.executable, "-X", "importtime", "-m", "limner", "--help")
    assert "playground" in done.stdout
    assert not [name for name in ("numpy", "grpc", "PIL") if name in done.stderr]


def test_export_then_inspect_then_evaluate(tmp_path):
    path = tmp_path / "m.onnx"
    exported = limner(
        "export", SAMPLE, "-o", path, "--preset=classic", "--limit=300", "--smooth=0.5"
    )
    assert "held out" in exported.stdout
    assert "Detecting features" in exported.stderr or "Cross-validating" in exported.stderr
    gallery = "-o", tmp_path / "gallery.png", "--data", SAMPLE
    card = json.loads(limner("inspect", path, "--json", *gallery).stdout)
    assert (card["recipe"]["training_images"], card["recipe"]["smooth"]) == (300, 0.5)
    assert Image.open(tmp_path / "gallery.png").width > 1000
    assert json.loads(limner("evaluate", path, SAMPLE, "--json").stdout)["accuracy"] > 0.6
    table = limner(
        "evaluate", path, SAMPLE, "--report", tmp_path / "r.html", "--min-confidence=1"
    ).stdout
    assert "Ankle boot" in table
    assert "taken for" in (tmp_path / "r.html").read_text()


def test_classify_gives_the_same_lines_with_or_without_a_server(server, tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "pictures", ignore=shutil.ignore_patterns("*.md"))
    (tmp_path / "pictures/.DS_Store").write_text("litter")
    (tmp_path / "pictures/notes.txt").write_text("no picture")
    local, remote = (
        limner("classify", tmp_path, "--json", *flags, check=False)
        for flags in ([], ["--target", server.target])
    )
    assert (local.returncode, local.stdout) == (1, remote.stdout)
    lines = {
        line.pop("file").rpartition("/")[2]: line
        for line in map(json.loads, local.stdout.splitlines())
    }
    assert len(lines) == 11
    assert lines["notes.txt"]["outcome"] == "unreadable"
    assert lines["bag.png"] == {
        "label": "Bag",
        "best_guess": "Bag",
        "confidence": pytest.approx(1, abs=0.1),
        "outcome": "answered",
        "error": "",
        "strangeness": ANY,
        "sign": "",
        "model_version": ANY,
    }


def test_explain_draws_and_says_why(server, tmp_path):
    for flags in ([], ["--target", server.target]):
        assert "Sneaker (" in limner("explain", SNEAKER, "-o", tmp_path / "why.png", *flags).stdout
        assert np.asarray(Image.open(tmp_path / "why.png").convert("L")).std() > 30


def test_labels_stay_text_in_terminals_and_figures(awkward_model, tmp_path):
    trouser = ROOT / "samples/trouser.png"
    for command in (
        ["classify", trouser, "--model"],
        ["explain", trouser, "-o", tmp_path / "a.png", "--model"],
        ["inspect", "-o", tmp_path / "b.png"],
    ):
        assert r"\né\x1b[31m靴" in limner(*command, awkward_model).stdout


def test_health_and_parity(server):
    assert limner("health", "--target", server.target).stdout == "SERVING\n"
    assert "no server answers" in refusal("health", "--target", f"127.0.0.1:{free_port()}")
    assert "cpu agrees" in limner("parity", "--provider=cpu").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["classify", "missing.png"], "missing.png: cannot read the file: No such file"),
        (["classify", SNEAKER, "--model", "fashon"], "fashion, fashion-classic"),
        (["export", "nowhere", "-o", "m.onnx"], "nowhere does not exist"),
        (["export", SAMPLE, "-o", "no/folder/m.onnx"], "folder is missing"),
        (["export", SAMPLE, "-o", SAMPLE], "is not a model"),
        (["export", SAMPLE], "--output"),
        (["explain", SNEAKER, "-o", SNEAKER], "is also an input"),
        (["explain", SNEAKER, "-o", "why.doc"], "end its name in"),
        (["explain", SAMPLE], "not a PNG"),
        (["playground", "--model", "missing.onnx"], "No such file"),
        (["serve", "--port", "99999"], "--port"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, tmp_path):
    assert message in refusal(*arguments, cwd=tmp_path)
