import numpy as np
import onnx
import pytest
import scipy.special
import spox.opset.ai.onnx.v20 as op20

from limner import Model
from limner.errors import InvalidInputError
from limner.images.framing import Framing
from limner_exporter import export
from limner_exporter.features.feature_map import features_of
from limner_exporter.features.imported import Imported, OnnxNetwork
from limner_exporter.graph.running import Runner
from limner_exporter.views import cached
from tests.support.networks import maps_of, op, write_network


def vector(images):
    return op.flatten(op.average_pool(maps_of(images), kernel_shape=[2, 2], strides=[2, 2]))


def tokens(images):
    return op.reshape(maps_of(images), op.const([0, 2, 288]))


def channels_last(images):
    return maps_of(op.transpose(images, perm=[0, 3, 1, 2]))


GOOD = {
    "maps": {},
    "a vector": {"step": vector},
    "tokens": {"step": tokens},
    "any size": {"shape": ("N", 3, "H", "W")},
    "grey": {"step": lambda images: maps_of(images, 1), "shape": ("N", 1, 32, 40)},
    "bytes": {"step": channels_last, "shape": ("N", 28, 28, 3), "dtype": np.uint8},
}
BAD = {
    "batch size is fixed at 1": {"shape": (1, 3, 28, 28)},
    "input is double": {"dtype": np.float64},
    r"input is \[\?, 784\]": {"step": op.relu, "shape": ("N", 784)},
    "both be fixed": {"shape": ("N", 3, 28, "W")},
    "2 outputs": {"step": lambda x: {"a": vector(x), "b": maps_of(x)}},
    "12288 features": {"step": op.flatten, "shape": ("N", 3, 64, 64)},
    "NaN": {"step": lambda x: op.log(op.neg(vector(x)))},
    "depend on its batch": {"step": lambda x: op.div(vector(x), op.reduce_max(x, keepdims=0))},
    "3 images give": {"step": lambda x: op.reduce_mean(vector(x), axes=[0])},
    "same features": {"step": lambda x: op.mul(vector(x), op.const(0, np.float32))},
    "fails on images": {"step": lambda x: op.reshape(vector(x), op.const([1, 144]))},
}


@pytest.fixture(scope="module")
def garments(sample):
    rows = np.flatnonzero(np.isin(sample["train_labels"], ["Sneaker", "Trouser"]))[:50]
    return sample["train_images"][rows], sample["train_labels"][rows]


@pytest.mark.parametrize("kind", GOOD)
def test_a_network_that_keeps_the_contract_makes_a_whole_model(kind, garments, tmp_path):
    (images, labels), output = garments, tmp_path / "model.onnx"
    network = write_network(tmp_path / "secret-name.onnx", **GOOD[kind])
    export(images[:30], labels[:30], output, features=network)
    network.unlink()
    model = Model.load(output)
    assert np.mean([p.best_guess for p in model.classify_batch(images[30:])] == labels[30:]) > 0.85
    assert np.abs(model.explain(images[0]).evidence).max() > 0
    assert b"secret-name" not in output.read_bytes()


@pytest.mark.parametrize("problem", BAD)
def test_a_network_that_breaks_it_is_refused_by_name(problem, garments, tmp_path):
    network = write_network(tmp_path / "mine.onnx", **BAD[problem])
    with pytest.raises(InvalidInputError, match=f"mine.onnx cannot be a feature map: .*{problem}"):
        export(*garments, tmp_path / "model.onnx", features=network)


def test_other_files_are_refused(garments, awkward_model, tmp_path):
    (text := tmp_path / "text.onnx").write_text("version https://git-lfs")
    custom = onnx.load(write_network(tmp_path / "custom.onnx"))
    custom.graph.node[-1].domain = "com.microsoft"
    onnx.save(custom, tmp_path / "custom.onnx")
    for path, problem in {
        text: "does not load as ONNX",
        tmp_path / "missing.onnx": "No such file",
        tmp_path / "custom.onnx": "com.microsoft.* is not standard",
        awkward_model: "is a limner model",
        "resnet": "choose one of: detectors, mobilenet, dinov2",
    }.items():
        with pytest.raises(InvalidInputError, match=problem):
            export(*garments, tmp_path / "model.onnx", features=path)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        (np.uint8, [255, 0, 51]),
        (np.float32, [(1 - 0.485) / 0.229, -0.456 / 0.224, (0.2 - 0.406) / 0.225]),
    ],
)
def test_pixels_arrive_on_the_documented_scale(dtype, expected, tmp_path):
    def means(images):
        return op.flatten(op.global_average_pool(op.cast(images, to=np.float32)))

    network = OnnxNetwork.read(write_network(tmp_path / "means.onnx", means, dtype=dtype))
    framing = Framing("scene", 8, 8, colour=True)
    feature_map = Imported(framing, 4, seen=(28, 28), network=network, output_shape=(3,))
    pixels = np.broadcast_to(np.array([255, 0, 51], np.uint8), (1, 8, 8, 3))
    features = features_of(feature_map.runner()(pixels))[0]
    np.testing.assert_allclose(features, expected / np.linalg.norm(expected), atol=1e-5)


def test_textures_get_one_turned_copy_unasked_and_a_second_export_runs_only_new_files(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("LIMNER_CACHE", str(tmp_path))
    rng, labels = np.random.default_rng(0), np.arange(2400) % 2
    images = np.uint8(rng.integers(0, 60, (2400, 16, 16)) + 150 * labels[:, None, None])
    options = {"output": tmp_path / "model.onnx", "prototypes": 10}
    options["features"] = write_network(tmp_path / "mine.onnx", vector)
    recipe = export(images[1:], labels[1:], **options).recipe
    assert (recipe["rotate"], recipe["copies"]) == (True, 1)
    framed, real = [], cached.prepare_one
    monkeypatch.setattr(cached, "prepare_one", lambda *given: framed.append(1) or real(*given))
    export(images, labels, **options)
    assert 1 <= len(framed) <= 3


def test_the_gelu_of_a_newer_opset_keeps_its_values(tmp_path):
    path = write_network(tmp_path / "mine.onnx", lambda images: op20.gelu(vector(images)))
    network, planes = (
        OnnxNetwork.read(path),
        np.random.default_rng(0).uniform(0, 255, (2, 3, 28, 28)),
    )
    plain = OnnxNetwork.read(write_network(tmp_path / "plain.onnx", vector))
    before, after = (Runner(n.applied, np.float32, (3, 28, 28))(planes) for n in (plain, network))
    np.testing.assert_allclose(after, before * scipy.special.ndtr(before), atol=1e-5)
