"""A folder is read as its maker meant it, or refused with the reason."""

import logging
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner_exporter.datasets import MissingPartError, UnlabelledError, read_dataset, read_parts
from limner_exporter.errors import DataError
from tests.support.layouts import contents, lay_out

CLASSES = "train/cat/a.png train/dog/b.png"
FLAT = "train/a.png train/b.png"
LABELS = "file,label\na.png,cat\nb.png,dog\n"
TEST_LABELS = "file,label\nc.png,dog\n"

# The files, the tables, and whether c.png is a labelled test part. a.png is a cat, b and c dogs.
LAYOUTS = {
    "Hugging Face": (
        f"{FLAT} test/c.png",
        {
            "train__metadata_csv": LABELS,
            "test__metadata_jsonl": '{"file_name": "c.png", "label": "dog"}',
        },
        True,
    ),
    "Hugging Face, one table": (
        f"{FLAT} test/c.png",
        {"metadata_csv": "file_name,label\ntrain/a.png,cat\ntrain/b.png,dog\ntest/c.png,dog"},
        True,
    ),
    "captions beside classes": (
        f"{CLASSES} test/dog/c.png",
        {"train__metadata_csv": "file_name,text\ncat/a.png,sits\ndog/b.png,sits"},
        True,
    ),
    "Roboflow": (
        f"{FLAT} valid/c.png README.roboflow.txt",
        {
            "train___classes_csv": "filename, cat, dog\na.png, 1, 0\nb.png, 0, 1",
            "valid___classes_csv": "filename, cat, dog\nc.png, 0, 1",
        },
        True,
    ),
    "Kaggle": (
        "train_images/a.png train_images/b.png test_images/a.png extra/z.png",
        {
            "train_csv": "id,label\na,cat\nb,dog",
            "test_csv": "id,width,sex\na,3,m",
            "sample_submission_csv": "id,label\na,cat",
        },
        False,
    ),
    "Kaggle, one folder": (
        "images/a.png images/b.png images/c.png",
        {"trainLabels_csv": LABELS, "test_csv": "file\nc.png"},
        False,
    ),
    "Kaggle, namesakes": (
        f"{FLAT} test/a.png test/b.png",
        {"labels_csv": "id,breed\na,cat\nb,dog"},
        False,
    ),
    "answers for the test part only": (f"{CLASSES} test/c.png", {"answers_csv": TEST_LABELS}, True),
    "Caffe": (
        "cat/a.png dog/b.png dog/c.png",
        {"train_txt": "cat/a.png cat\ndog/b.png dog", "val_txt": "dog/c.png dog"},
        True,
    ),
    "lists that number the class folders": (
        f"{CLASSES} test/dog/c.png",
        {"train_txt": "cat/a.png 0\ndog/b.png 1"},
        True,
    ),
    "a list with parts, in a folder of its own": (
        "images/a.png images/b.png images/c.png",
        {"splits__all_txt": "a.png cat train\nb.png dog train\nc.png dog val"},
        True,
    ),
    "a test table that awaits its labels": (
        f"{CLASSES} test/z.png val/dog/c.png",
        {"test_csv": "file,label\n" + "z.png,0\n" * 6},
        True,
    ),
    "fastai": (
        "images/a.png images/b.png images/c.png",
        {"labels_csv": "fname,labels,is_valid\na.png,cat,False\nb.png,dog,False\nc.png,dog,True"},
        True,
    ),
    "Tiny ImageNet": (
        "train/cat/images/a.png train/dog/images/b.png val/images/c.png test/images/z.png",
        {
            "val__val_annotations_txt": "c.png\tdog\t0\t3\t9\t9",
            "train__cat__boxes_txt": "a.png\t1\t1",
        },
        True,
    ),
    "Intel": (
        "seg_train/seg_train/cat/a.png seg_train/seg_train/dog/b.png "
        "seg_test/seg_test/dog/c.png seg_pred/seg_pred/z.png",
        {},
        True,
    ),
    "an unlabelled test part": (f"{CLASSES} test/z.png val/dog/c.png", {}, True),
    "Keras's one class for test": (f"{CLASSES} test/unknown/z.png Validation/dog/c.png", {}, True),
    "a part of any name": (f"{CLASSES} blind/dog/c.png", {}, True),
    "a training part of any name": (
        "learn/cat/a.png learn/dog/b.png test/dog/c.png test/cat/d.txt",
        {},
        True,
    ),
    "unlabelled of any name": (f"{CLASSES} new/z.png misc/y.png", {}, False),
    "parts within classes": ("cat/train/a.png dog/train/b.png dog/test/c.png", {}, True),
    "test among classes": ("cat/a.png dog/b.png test/dog/c.png", {}, True),
    "a wrapper": (f"x/{CLASSES.replace(' ', ' x/')} x/test/dog/c.png __MACOSX/x/e.png", {}, True),
}


def by_name(found):
    return {path.rpartition("/")[2]: label for path, label in found.items()}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_parts_as_people_have_them(tmp_path, layout):
    files, tables, has_test = LAYOUTS[layout]
    found = contents(lay_out(tmp_path, files, **tables))
    assert by_name(found) == {"a.png": "cat", "b.png": "dog"}
    assert not any(path.startswith("test") for path in found)
    if has_test:
        assert by_name(contents(tmp_path, "test")) == {"c.png": "dog"}
    else:
        with pytest.raises(MissingPartError, match="no test part"):
            read_dataset(tmp_path, "test")


@pytest.mark.parametrize(
    ("files", "tables"),
    [
        ("a.png b.png", {"labels_csv": LABELS}),
        ("zip/images/a.png zip/images/b.png", {"zip__labels_csv": LABELS}),
        (
            "shard1/a.png shard1/b.png shard2/z.png",
            {"x_csv": "file,kind\na.png,cat\nb.png,dog\nz.png,NA"},
        ),
        ("ours/a.png ours/b.png other/y.png other/z.png", {"x_csv": LABELS}),
        ("cat/a.png dog/b.png", {"x_csv": "file,label\ncat/a.png,7\ndog/b.png,8"}),
        (
            "cat/a.png dog/b.png",
            {"x_csv": "file,label,best_guess\ncat/a.png,dog,dog\ndog/b.png,dog,dog"},
        ),
        ("cat/a.png dog/b.png cat/a.json", {"notes_txt": b"caf\xe9"}),
        ("cat/a.png dog/b.png unlabeled/z.png", {}),
        ("cat/a.png dog/b.png", {"old_csv": "file,label\ngone.png,cat"}),
        ("images/cat/a.png images/dog/b.png", {"images_txt": "1 cat/a.png\n2 dog/b.png"}),
        ("images/cat/a.png images/dog/b.png", {"credits_csv": "file,by\na.png,Jo\nb.png,Jo"}),
        (
            "cat/a.png dog/2021/b.png",
            {"dog__2021__b_json": '{"file": "b.png", "best_guess": "cat"}'},
        ),
    ],
    ids=range(12),
)
def test_a_folder_with_no_parts_is_read_whole(tmp_path, files, tables):
    lay_out(tmp_path, files, **tables)
    for part in ("train", "test"):
        assert by_name(contents(tmp_path, part)) == {"a.png": "cat", "b.png": "dog"}


@pytest.mark.parametrize(
    "files",
    [
        "train/a.png test/b.png bus/c.png",
        "train/a.png train/notes.txt bus/c.png",
        "train/steam/a.png train/diesel/b.png bus/c.png car/d.png boat/e.png",
        "valid/may/a.png valid/june/b.png invalid/may/c.png invalid/june/d.png",
        "bullet_train/x/a.png test_tube/x/b.png cat/x/c.png dog/x/d.png hen/x/e.png",
    ],
)
def test_a_class_may_be_named_like_a_part(tmp_path, files):
    expected = {file: file.partition("/")[0] for file in files.split() if file.endswith("png")}
    assert contents(lay_out(tmp_path, files)) == expected


@pytest.mark.parametrize(
    ("files", "tables", "error", "message"),
    [
        (f"{FLAT} test/c.png", {}, UnlabelledError, "no table of labels"),
        (
            " ".join(f"{n}.png" for n in range(9)),
            {"metadata_csv": "file_name,text\n" + "".join(f"{n}.png,a {n}\n" for n in range(9))},
            UnlabelledError,
            "no table of labels",
        ),
        ("images/a.png", {}, UnlabelledError, "no table of labels"),
        ("val/cat/a.png test/cat/b.png", {}, MissingPartError, "no train part"),
        ("a.png b.png", {"one_csv": LABELS, "two_csv": LABELS}, DataError, "give one as the data"),
        (
            f"{FLAT} test/c.png",
            {"train_csv": "f,x,z\na.png,p,q\nb.png,p,r\nc.png,s,r"},
            DataError,
            "--label-column",
        ),
        (f"{FLAT} test/c.png", {"labels_csv": b"a.png,caf\xe9"}, DataError, "UTF-8"),
    ],
)
def test_a_doubtful_folder_is_refused(tmp_path, files, tables, error, message):
    with pytest.raises(error, match=message):
        read_dataset(lay_out(tmp_path, files, **tables), "train")


def test_litter_and_loops_and_what_is_left_out(tmp_path, caplog):
    caplog.set_level(logging.INFO, "limner_exporter")
    decomposed = unicodedata.normalize("NFD", "café au lait")
    names = f"{decomposed}/a.JPG", "猫/2021/b.png", "猫/Thumbs.db", "猫/._b.png", "stray.png"
    lay_out(tmp_path, [*(f"Train/{name}" for name in names), "predict/z.png", "test/猫/c.png"])
    (tmp_path / "Train/nothing here").mkdir()
    (tmp_path / "Train/猫/loop").symlink_to(".")
    assert by_name(contents(tmp_path)) == {"a.JPG": "café au lait", "b.png": "猫"}
    assert caplog.messages == [
        f"Read {tmp_path} as class folders",
        "  Part: Train; not read: test, predict",
        "  2 images, 2 classes: café au lait (1), 猫 (1)",
        "Skipped the class nothing here: it has no pictures",
        f"Skipped {tmp_path}/Train/stray.png: it is in no class folder",
        f"Left out {tmp_path}/predict: it is not the train part",
    ]


def test_a_part_keeps_its_numbers_if_another_part_has_only_those(tmp_path):
    lay_out(
        tmp_path, f"{CLASSES} val/c.png", train_txt="cat/a.png 0\ndog/b.png 1", val_txt="c.png 1"
    )
    assert [part.labels for part in read_parts(tmp_path)] == [["0", "1"], ["1"]]


def test_every_labelled_part_can_be_read(tmp_path):
    lay_out(tmp_path, f"{CLASSES} valid/cat/c.png test/dog/d.png predict/e.png")
    assert [part.origin.part for part in read_parts(tmp_path)] == ["train", "test", "valid"]
    assert [len(part) for part in read_parts(tmp_path / "train")] == [2]


def test_many_strays_take_a_few_lines(tmp_path, caplog):
    contents(lay_out(tmp_path, ["cat/a.png", "dog/b.png", *(f"{n}.png" for n in range(50))]))
    assert caplog.messages[10:] == ["And 40 more: it is in no class folder"]


def test_a_limit_keeps_every_class_and_numbers_sort_as_numbers(tmp_path):
    lay_out(tmp_path, [*(f"10/{n}.png" for n in range(50)), "9/a.png"])
    dataset = read_dataset(tmp_path, "train", limit=5)
    assert (dataset.labels, np.bincount(dataset.classes).tolist()) == (["9", "10"], [1, 4])


@given(
    train=st.sampled_from(
        ["train", "Training", "train_set", "seg_train", "train2017", "trainData"]
    ),
    others=st.dictionaries(
        st.sampled_from(["test", "val", "dev", "predict"]) | st.text("bcxyz", min_size=1),
        st.booleans(),
        max_size=2,
    ),
)
def test_a_part_is_never_a_class(tmp_path_factory, train, others):
    files = [f"{train}/cat/a.png", f"{train}/dog/b.png"]
    for name, is_labelled in others.items():
        files += [f"{name}/cat/c.png", f"{name}/dog/d.png"] if is_labelled else [f"{name}/e.png"]
    root = lay_out(tmp_path_factory.mktemp("parts"), files)
    assert contents(root) == {files[0]: "cat", files[1]: "dog"}
