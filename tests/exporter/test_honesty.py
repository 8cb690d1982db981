"""Export's figures hold on new pictures, and its defaults decline what they should."""

import hashlib
import json

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest
from sklearn.datasets import load_digits

from limner import Model
from limner.model.file import ModelFile
from limner.model.pictures import StoredPictures
from limner_exporter import export
from tests.support.environment import limner, refusal

QUICK = {"smooth": 0, "size": 28, "cell": 7, "framing": "scene", "rotate": False, "prototypes": 300}


@pytest.fixture(scope="module")
def digits():
    """scikit-learn's copy of Alpaydin and Kaynak's digits, enlarged and shuffled."""
    data, order = load_digits(), np.random.default_rng(0).permutation(1797)
    small = (data.images * 15.9).astype(np.uint8)
    return np.array([Image.fromarray(each).resize((28, 28)) for each in small])[order], data.target[
        order
    ]


def answers(path, images):
    return np.array([prediction.label for prediction in Model.load(path).classify_batch(images)])


def guesses(path, images):
    return np.array([int(p.best_guess) for p in Model.load(path).classify_batch(images)])


def test_copies_of_a_picture_do_not_raise_the_held_out_figure(sample, tmp_path):
    images, labels = sample["train_images"][:200], sample["train_labels"][:200]
    copies = np.concatenate([images, images, (images * 0.8).astype(np.uint8)])
    once = export(images, labels, tmp_path / "m.onnx", **QUICK)
    thrice = export(copies, np.tile(labels, 3), tmp_path / "m.onnx", **QUICK)
    assert 190 <= thrice.recipe["groups"] <= 205
    assert thrice.held_out["accuracy"] == pytest.approx(once.held_out["accuracy"], abs=0.04)


def test_given_groups_are_held_out_together(sample, tmp_path):
    """Each seller has one kind of garment and an arbitrary label, so only a leak can score."""
    images, sellers = sample["train_images"][:300], sample["train_labels"][:300]
    labels = np.isin(sellers, ["Sneaker", "Coat", "Trouser", "T-shirt/top", "Bag"]).astype(int)
    leaky = export(images, labels, tmp_path / "m.onnx", **QUICK)
    honest = export(images, labels, tmp_path / "m.onnx", groups=sellers, **QUICK)
    assert honest.recipe["groups"] == 10
    assert honest.held_out["accuracy"] < 0.5 < 0.75 < leaky.held_out["accuracy"]


def test_classes_never_seen_are_declined_as_often_as_the_card_says(digits, tmp_path):
    (images, labels), is_new = digits, np.isin(digits[1], [3, 4, 7])
    known = np.flatnonzero(~is_new)
    card = export(images[known[:900]], labels[known[:900]], tmp_path / "m.onnx", **QUICK)
    answered = np.mean(answers(tmp_path / "m.onnx", images[is_new]) != "")
    assert answered <= 0.3
    assert card.held_out["new_class_answered"] == pytest.approx(answered, abs=0.15)
    assert np.mean(answers(tmp_path / "m.onnx", images[known[900:]]) != "") >= 0.9
    signs = [p.sign for p in Model.load(tmp_path / "m.onnx").classify_batch(images[is_new])]
    assert signs.count("no class fits") > len(signs) / 5


def test_a_class_of_five_among_classes_of_a_hundred_is_found(digits, tmp_path):
    images, labels = digits
    is_kept = (np.arange(len(labels)) < 1200) & ((labels != 8) | (np.cumsum(labels == 8) <= 5))
    export(images[is_kept], labels[is_kept], tmp_path / "m.onnx", **QUICK)
    is_right = guesses(tmp_path / "m.onnx", images[~is_kept]) == labels[~is_kept]
    assert is_right[labels[~is_kept] == 8].mean() >= 0.75
    assert is_right[labels[~is_kept] != 8].mean() >= 0.97


def test_a_rare_class_unlike_the_rest_is_answered_but_static_is_not(digits, sample, tmp_path):
    bags = sample["train_images"][sample["train_labels"] == "Bag"]
    images, labels = [*digits[0][:1000], *bags[:5]], [*digits[1][:1000] % 3, *["bag"] * 5]
    export(images, labels, tmp_path / "m.onnx", **QUICK)
    assert set(answers(tmp_path / "m.onnx", bags[:5])) == {"bag"}
    assert np.mean(answers(tmp_path / "m.onnx", bags[5:]) == "bag") >= 0.5
    static = np.random.default_rng(0).integers(0, 256, (50, 28, 28), np.uint8)
    assert np.mean(answers(tmp_path / "m.onnx", static) != "") <= 0.1


def test_a_target_error_is_met_on_new_images(sample, images, tmp_path):
    path = tmp_path / "m.onnx"
    card = export(sample["train_images"], sample["train_labels"], path, target_error=0.1, **QUICK)
    given = answers(path, images)
    assert card.held_out["target"] == {"error": 0.1, "is_met": True}
    assert np.mean(given != "") > 0.4
    assert card.thresholds.min_confidence > 0.5  # the default for a model so weak
    assert card.held_out["accuracy_when_answered"] > 0.91
    is_wrong = (given != sample["test_labels"])[given != ""]  # 200 images: a rate ± 2 points
    assert binomtest(is_wrong.sum(), len(is_wrong), 0.1, alternative="greater").pvalue > 0.2


@pytest.fixture(scope="module")
def exported(sample, tmp_path_factory):
    """A folder of tops that are hard to tell apart, its model, and what `export` printed."""
    folder = tmp_path_factory.mktemp("private")
    for part in ("train", "test"):
        for label in ("Coat", "Pullover", "Shirt"):
            (folder / part / label).mkdir(parents=True)
            for row in np.flatnonzero(sample[f"{part}_labels"] == label)[:20]:
                picture = Image.fromarray(sample[f"{part}_images"][row])
                picture.save(folder / part / label / f"patient-{row}.png")
    flags = "--size=28", "--cell=7", "--smooth=0", "--no-rotate", "--target-error=0.01"
    return folder, folder / "m.onnx", limner("export", folder, "-o", folder / "m.onnx", *flags)


def test_export_says_what_is_poor_and_prints_each_line_once(exported):
    done = exported[2]
    for words in ("60 groups", "weakest", "a new class", "--features mobilenet", "NOT promised"):
        assert words in done.stdout
    assert "INFO:" not in done.stderr


def test_a_model_holds_no_picture_and_no_file_name_but_finds_them_in_the_data(exported, tmp_path):
    folder, model, _ = exported
    assert not StoredPictures(ModelFile.read(model))
    assert b"patient" not in model.read_bytes()
    assert "--data" in refusal("inspect", model, "-o", tmp_path / "gallery.png")
    limner("inspect", model, "-o", tmp_path / "gallery.png", "--data", folder)
    assert np.asarray(Image.open(tmp_path / "gallery.png")).std() > 30


def test_a_model_proves_which_images_it_was_built_from(exported, tmp_path):
    folder, model, _ = exported
    used, unused = (next((folder / part / "Coat").iterdir()) for part in ("train", "test"))
    Image.open(used).save(tmp_path / "converted.bmp")
    (tmp_path / "other.png").write_bytes(unused.read_bytes())
    lines = limner("inspect", model, "--used", tmp_path).stdout.splitlines()
    assert [line.rpartition(": ")[2] for line in lines] == ["used", "not used"]

    record = ModelFile.read(model).attachment("limner.training")
    assert hashlib.sha256(used.read_bytes()).digest()[:8] in record
    card = json.loads(limner("inspect", model, "--json").stdout)
    assert card["recipe"]["training_sha256"] == hashlib.sha256(record).hexdigest()
