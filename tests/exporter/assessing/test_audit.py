import json
import shutil

import numpy as np
import pytest
from PIL import Image

from limner_exporter.assessing.audit import audit
from limner_exporter.assessing.audit.report import audit_page
from limner_exporter.errors import DataError
from tests.support import copying
from tests.support.environment import limner

LABELS = "Bag", "Sneaker", "Trouser"
MARKUP = "<img src=x onerror=alert(1)>.png"


def of_class(sample, label, part="train"):
    return sample[f"{part}_images"][sample[f"{part}_labels"] == label]


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(image)).save(path)


@pytest.fixture(scope="module")
def flawed(sample, tmp_path_factory):
    """A data set with one flaw of each kind."""
    root, rng = tmp_path_factory.mktemp("flawed"), np.random.default_rng(0)
    for part, count in ("train", 60), ("test", 10):
        for label in LABELS:
            for number, image in enumerate(of_class(sample, label, part)[:count]):
                save(root / part / label / f"{number}.png", image)
    train = root / "train"
    (train / "Trouser/0.png").rename(train / "Bag" / MARKUP)
    save(train / "Bag/again.jpg", Image.open(train / "Bag/1.png"))
    shutil.copy(train / "Sneaker/2.png", train / "Bag/both.png")
    save(root / "test/Bag/seen.png", copying.brightened(Image.open(train / "Bag/3.png"), rng))
    save(root / "valid/Bag/seen.png", Image.open(train / "Bag/4.png"))
    (train / "Bag/broken.png").write_bytes(b"junk")
    return root


def test_each_flaw_is_named_in_json_and_shown_on_the_page(flawed, tmp_path):
    page = tmp_path / "audit.html"
    printed = limner("audit", flawed, "--json", "--report", page).stdout
    found = json.loads(printed.replace(f"{flawed}/", ""))
    assert sorted(found["duplicates"]) == [
        ["train/Bag/1.png", "train/Bag/again.jpg"],
        ["train/Bag/3.png", "test/Bag/seen.png"],
        ["train/Bag/4.png", "valid/Bag/seen.png"],
        ["train/Bag/both.png", "train/Sneaker/2.png"],
    ]
    assert found["overlap"] == [
        {"test": "test/Bag/seen.png", "train": "train/Bag/3.png"},
        {"test": "valid/Bag/seen.png", "train": "train/Bag/4.png"},
    ]
    assert [[each["label"] for each in each] for each in found["conflicts"]] == [["Bag", "Sneaker"]]
    assert sorted(found["suspects"][:2], key=str) == [
        {"file": f"train/Bag/{MARKUP}", "label": "Bag", "likely": "Trouser"},
        {"file": "train/Bag/both.png", "label": "Bag", "likely": "Sneaker"},
    ]
    assert len(found["suspects"]) <= 4
    assert found["unreadable"] == ["train/Bag/broken.png"]
    html = page.read_text()
    assert MARKUP not in html
    for text in ("&lt;img src=x", "looks like Trouser", "again.jpg", "seen.png", "broken.png"):
        assert text in html
    assert html.count("data:image/jpeg") >= 10


def test_the_terminal_gets_counts_and_paths(flawed):
    printed = limner("audit", flawed).stdout.replace(f"{flawed}/", "")
    assert "Sets of duplicates: 4\n" in printed
    assert "valid/Bag/seen.png  is train/Bag/4.png" in printed
    assert "Bag, likely Trouser" in printed


def arrays(path, **named):
    np.savez(path / "data.npz", **named)
    return audit(path / "data.npz").figures()


def test_copies_do_not_vouch_for_a_wrong_label_and_a_rare_class_is_not_suspect(sample, tmp_path):
    rng, trouser = np.random.default_rng(0), Image.fromarray(of_class(sample, "Trouser")[50])
    images = [copying.re_encoded(trouser, rng) for _ in range(6)]
    labels = ["Bag"] * 6
    for label, count in ("Bag", 50), ("Sneaker", 50), ("Trouser", 50), ("Ankle boot", 5):
        images += list(of_class(sample, label)[:count])
        labels += [label] * count
    suspects = arrays(tmp_path, images=np.array(images), labels=labels)["suspects"]
    assert {each["file"] for each in suspects[:8]} >= {f"image {row}" for row in range(6)}
    assert sum(each["label"] == "Ankle boot" for each in suspects) <= 1


def test_images_in_arrays_are_named_by_part(sample, tmp_path):
    images, labels = sample["train_images"][:40], sample["train_labels"][:40]
    found = arrays(tmp_path, x_train=images, y_train=labels, x_test=images[7:8], y_test=labels[7:8])
    assert found["overlap"] == [{"test": "test image 0", "train": "train image 7"}]


def test_a_new_class_is_the_first_group_of_declined_pictures(sample, tmp_path):
    strays = sample["test_images"][sample["test_labels"] != "Trouser"][:40]
    for number, image in enumerate([*of_class(sample, "Trouser")[:30], *strays]):
        outcome = ("unsure", "unfamiliar")[number % 2]
        save(path := tmp_path / "shop" / outcome / f"{number:032x}.png", image)
        record = {"model": "shop", "outcome": outcome, "best_guess": "Dress", "confidence": 0.4}
        path.with_suffix(".json").write_text(json.dumps(record))
    for folder in tmp_path, tmp_path / "shop":
        found = audit(folder)
        first = [int(name[-36:-4], 16) for name in found.figures()["look_alikes"][0]]
        assert len(first) >= 25
        assert np.mean(np.less(first, 30)) >= 0.9
        assert sorted(row for rows in found.look_alikes for row in rows) == list(range(70))
    assert f"<b>Dress</b> ({len(first)})" in audit_page(found, "declined").decode()


@pytest.mark.parametrize("count", [1, 2, 9])
def test_a_few_unlabelled_pictures_are_audited(images, tmp_path, count):
    for number in range(count):
        save(tmp_path / f"{number}.png", images[number // 2])
    found = audit(tmp_path).figures()
    assert len(found["duplicates"]) == count // 2
    assert sum(map(len, found["look_alikes"])) == count
    assert found["suspects"] == found["overlap"] == []


def test_a_folder_with_no_pictures_is_refused(tmp_path):
    with pytest.raises(DataError, match="no pictures"):
        audit(tmp_path)
