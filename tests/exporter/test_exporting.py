import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

from limner import LimnerError, Model, Outcome
from limner_exporter import export
from tests.support.environment import SAMPLE
from tests.support.pictures import shape

QUICK = {"smooth": 0, "size": 28, "cell": 4, "framing": "object", "limit": 200, "prototypes": 200}


def accuracy(model, images, labels):
    return np.mean(
        [
            p.best_guess == label
            for p, label in zip(model.classify_batch(images), labels, strict=True)
        ]
    )


def write_shapes(folder, counts, seed=0):
    rng = np.random.default_rng(seed)
    for kind, count in counts.items():
        (folder / kind).mkdir(parents=True)
        for number in range(count):
            shape(kind, rng).save(folder / kind / f"{number}.{['PNG', 'jpg', 'webp'][number % 3]}")


@pytest.mark.parametrize("vote", ["nearest", "weighted"])
@pytest.mark.parametrize("preset", ["classic", "balanced", "accurate"])
def test_each_preset_and_vote_classifies_declines_and_explains(
    sample, images, tmp_path, preset, vote
):
    card = export(
        SAMPLE, output=tmp_path / "m.onnx", preset=preset, vote=vote, mirror=True, **QUICK
    )
    model = Model.load(tmp_path / "m.onnx")
    assert model.card == card
    assert accuracy(model, images, sample["test_labels"]) > 0.65
    assert accuracy(model, images[:, :, ::-1], sample["test_labels"]) > 0.65
    static = np.random.default_rng(0).integers(0, 256, (28, 28), np.uint8)
    assert {p.outcome for p in model.classify_batch([static, 0 * static])} == {Outcome.UNFAMILIAR}

    why = model.explain(images[0])
    assert why.prediction == model.classify(images[0], top_k=10)
    assert why.evidence.shape == why.features.shape == (len(card.detectors), 7, 7)
    if vote == "nearest":
        winner, rival = (
            why.look_alikes[0],
            next(m for m in why.look_alikes if m.label == why.runner_up),
        )
        assert why.margin == pytest.approx(winner.kernel - rival.kernel, abs=1e-3)
        assert [match.prototype for match in why.deciders] == [winner.prototype]


def test_the_file_is_standard_onnx_and_the_same_each_time(tmp_path, images):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        export(SAMPLE, output=tmp_path / f"{name}.onnx", seed=seed, **QUICK)
    a, b, c = ((tmp_path / f"{name}.onnx").read_bytes() for name in "abc")
    assert a == b != c
    onnx.checker.check_model(a, full_check=True)
    assert {node.domain for node in onnx.load_from_string(a).graph.node} == {""}
    session = onnxruntime.InferenceSession(a)
    assert [(i.name, i.type, i.shape[1:]) for i in session.get_inputs()] == [
        ("images", "tensor(uint8)", [28, 28])
    ]
    assert session.run(["scores"], {"images": images})[0].shape == (len(images), 10)


def test_a_folder_needs_no_flags_and_a_removed_class_leaves_no_trace(tmp_path, caplog):
    write_shapes(tmp_path / "all", {"box": 40, "cross": 8, "ring": 3})
    (tmp_path / "all/box/broken.png").write_text("not a picture")
    (tmp_path / "all/secret").mkdir()
    (tmp_path / "all/secret/notes.txt").write_text("nor this")
    card = export(tmp_path / "all", output=tmp_path / "m.onnx")
    assert "broken.png" in caplog.text
    assert "the class secret" in caplog.text
    assert (card.framing.mode, card.framing.background, card.framing.colour) == (
        "object",
        "light",
        False,
    )
    rng, kinds = np.random.default_rng(1), ["box", "cross", "ring"] * 10
    model = Model.load(tmp_path / "m.onnx")
    assert accuracy(model, [shape(kind, rng) for kind in kinds], kinds) == 1
    assert accuracy(model, [shape(kind, rng, "white", "black") for kind in kinds], kinds) == 1

    shutil.rmtree(tmp_path / "all/ring")
    assert export(tmp_path / "all", output=tmp_path / "m.onnx").labels == ["box", "cross"]
    assert b'"ring"' not in (tmp_path / "m.onnx").read_bytes()


def test_colour_is_kept_where_it_tells_the_classes_apart(tmp_path):
    rng, colours = np.random.default_rng(0), {"red": (200, 40, 40), "green": (20, 130, 30)}
    labels = list(colours) * 15
    export(
        [shape("ring", rng, colours[label]) for label in labels],
        labels,
        tmp_path / "m.onnx",
        pictures=True,
    )
    model = Model.load(tmp_path / "m.onnx")
    assert model.framing.colour
    for paper in ("white", "black"):
        assert (
            accuracy(model, [shape("ring", rng, colours[label], paper) for label in labels], labels)
            == 1
        )
    assert (
        model.explain(shape("ring", rng, "red")).look_alikes[0].picture.shape == model.framing.shape
    )


def test_a_texture_is_resized_and_a_class_may_be_blank(tmp_path):
    rng, (rows, columns) = np.random.default_rng(0), np.indices((40, 80))
    waves = {"across": rows, "down": columns, "empty": None}

    def textures(labels):
        return np.array(
            [
                0.5
                + (0 * rows if waves[k] is None else np.sin(waves[k] * rng.uniform(0.4, 0.8)) / 2)
                for k in labels
            ]
        )

    labels = list(waves) * 10
    export(textures(labels), labels, tmp_path / "m.onnx")
    model = Model.load(tmp_path / "m.onnx")
    assert model.framing.mode == "scene"
    assert model.framing.width > model.framing.height
    assert [p.label for p in model.classify_batch(textures(waves))] == list(waves)


@pytest.mark.parametrize("preset", ["classic", "balanced"])
def test_one_image_a_class_is_enough(tmp_path, preset):
    rng, kinds = np.random.default_rng(0), ["cross", "ring"]
    card = export(
        [shape(kind, rng) for kind in kinds],
        kinds,
        tmp_path / "m.onnx",
        preset=preset,
    )
    model = Model.load(tmp_path / "m.onnx")
    assert card.held_out == {"images": 0}
    assert [model.classify(shape(kind, rng)).label for kind in kinds] == kinds
    assert {match.picture for match in model.explain(shape("ring", rng)).look_alikes} == {None}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": ["a"] * 4}, "this data has 1"),
        ({"labels": ["a", "b"]}, "4 images but 2 labels"),
        ({"preset": "best"}, "classic, balanced, accurate"),
        ({"size": 28, "cell": 5}, "one of: 2, 4, 7, 14, 28"),
        ({"smooth": float("nan")}, "smooth is nan"),
        ({"data": [b"a", b"b", b"c", b"d"]}, "no image can be read"),
    ],
)
def test_a_failed_export_names_the_cause_and_keeps_the_old_file(
    tmp_path, images, settings, message
):
    (tmp_path / "m.onnx").write_bytes(b"old")
    with pytest.raises(LimnerError, match=message):
        export(
            **{"data": images[:4], "labels": list("abab"), "output": tmp_path / "m.onnx"} | settings
        )
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_texture_is_known_at_any_angle_unless_turning_is_refused(tmp_path):
    rng, labels = np.random.default_rng(0), ["dashes", "stripes"] * 30
    rows, columns = np.indices((32, 32))

    def textures(angle):
        across = rows * np.cos(angle) + columns * np.sin(angle)
        along = columns * np.cos(angle) - rows * np.sin(angle)
        phases = rng.uniform(0, 6, (2, len(labels), 1, 1))
        gaps = np.array(labels)[:, None, None] == "dashes"
        waves = np.sin(across + phases[0]) * np.where(gaps, np.sin(along * 0.8 + phases[1]), 1)
        return (128 + 60 * waves + rng.uniform(-40, 40, waves.shape)).astype(np.uint8)

    for rotate in (None, False):
        card = export(textures(0), labels, tmp_path / "m.onnx", rotate=rotate, size=32, cell=16)
        turned = Model.load(tmp_path / "m.onnx").classify_batch(textures(np.pi / 2))
        answered_rightly = np.mean([p.label for p in turned] == np.array(labels))
        assert card.recipe["rotate"] == (rotate is None)
        assert answered_rightly > 0.85 if rotate is None else answered_rightly < 0.5
