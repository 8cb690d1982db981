"""Files that limner 0.1.0 wrote, against the answers that it gave."""

import numpy as np
import onnx
import pytest

from limner import LimnerError, Model, Outcome
from limner.model.file import ModelFile
from tests.support.environment import ROOT, limner

FOLDER = ROOT / "tests/data/format-1"
pytestmark = pytest.mark.parametrize("kind", ["classic", "grey", "nearest", "colour"])


def test_the_answers_are_the_same(kind):
    model, then = Model.load(FOLDER / f"{kind}.onnx"), np.load(FOLDER / f"{kind}.npz")
    now = model.classify_batch(then["images"])
    assert model.version == then["version"]
    for name in ("outcome", "label", "best_guess", "prototype"):
        assert [str(getattr(prediction, name)) for prediction in now] == then[name].tolist()
    np.testing.assert_allclose([p.confidence for p in now], then["confidence"], atol=2e-3)
    assert (now[-1].outcome, now[-1].sign) == (Outcome.UNFAMILIAR, "low contrast")


def test_the_explanations_and_pictures_are_the_same(kind):
    then = np.load(FOLDER / f"{kind}.npz")
    now = Model.load(FOLDER / f"{kind}.onnx").explain(then["images"][0])
    np.testing.assert_allclose(now.features, then["features"], atol=1e-3)
    np.testing.assert_allclose(now.evidence, then["evidence"], atol=0.02 * then["evidence"].max())
    assert [match.prototype for match in now.look_alikes] == then["look_alikes"].tolist()
    pictures = [match.picture for match in now.look_alikes if match.picture is not None]
    assert np.array_equal(pictures, then["pictures"])
    assert bool(pictures) == (kind != "nearest")


def test_no_transpose_is_left_that_older_runtimes_abort_on(kind):
    graph = onnx.load_from_string(ModelFile.read(FOLDER / f"{kind}.onnx").explaining_graph()).graph
    transposes = [node for node in graph.node if node.op_type == "Transpose"]
    assert transposes
    assert all(node.attribute[0].name == "perm" for node in transposes)


def test_a_damaged_graph_is_still_refused(kind):
    damaged = bytearray((FOLDER / f"{kind}.onnx").read_bytes())
    damaged[damaged.index(b"MatMul")] ^= 1
    with pytest.raises(LimnerError, match="checksum"):
        ModelFile.parse(kind, bytes(damaged))


def test_the_card_prints(kind):
    assert "from 45 images" in limner("inspect", FOLDER / f"{kind}.onnx").stdout
