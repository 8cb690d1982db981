import gzip
import hashlib
import struct
import threading
import unicodedata
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from limner_exporter.datasets import read_dataset
from limner_exporter.datasets.fashion_mnist import CHECKSUMS, DEBIAN_FOLDER, download
from limner_exporter.errors import DataError
from tests.support.environment import full_fashion


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")


def contents(source, part="train"):
    dataset = read_dataset(source, part)
    return {
        path.name: dataset.labels[c]
        for path, c in zip(dataset.images, dataset.classes, strict=True)
    }


def idx(array):
    return (
        struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
    )


def test_a_folder_as_people_have_it(tmp_path, caplog):
    decomposed = unicodedata.normalize("NFD", "café au lait")
    touch(
        tmp_path / "unzipped/Train",
        f"{decomposed}/a.JPG",
        "猫/2021/march/b.png",
        "猫/Thumbs.db",
        "猫/._b.png",
        ".DS_Store",
        "stray.png",
    )
    touch(
        tmp_path,
        "unzipped/test/猫/c.png",
        "unzipped/val/猫/d.png",
        "__MACOSX/unzipped/Train/猫/e.png",
    )
    (tmp_path / "unzipped/Train/nothing here").mkdir()
    (tmp_path / "unzipped/Train/猫/loop").symlink_to(".")
    assert contents(tmp_path) == {"a.JPG": "café au lait", "b.png": "猫"}
    assert contents(tmp_path, "test") == {"c.png": "猫"}
    assert "nothing here" in caplog.text
    assert "stray.png" in caplog.text


def test_a_class_may_be_called_train(tmp_path):
    touch(tmp_path, "train/a.png", "test/b.png", "bus/c.png")
    assert contents(tmp_path) == {"a.png": "train", "b.png": "test", "c.png": "bus"}


def test_training_images_never_stand_in_for_a_missing_test_part(tmp_path):
    touch(tmp_path, "train/cat/a.png", "train/dog/b.png")
    with pytest.raises(DataError, match="no test part"):
        read_dataset(tmp_path, "test")


def test_a_limit_keeps_every_class_and_numbers_sort_as_numbers(tmp_path):
    touch(tmp_path, *(f"10/{n}.png" for n in range(50)), "9/a.png")
    dataset = read_dataset(tmp_path, "train", limit=5)
    assert (dataset.labels, np.bincount(dataset.classes).tolist()) == (["9", "10"], [1, 4])


@pytest.mark.parametrize(
    "text",
    [
        'p/a.png,café\np/b.png,"x, y"',
        '\ufeffpath,label\r\np/a.png,café\r\np/b.png,"x, y"\r\n,\r\n',
        "sep=;\nLabel;File\ncafé;p\\a.png\nx, y;p\\b.png\n",
        'My pictures,,\n\n,file,kind\n, p/a.png , café \n\n,p/b.png, "x, y"\n',
        "id\timage\tnote\tClass\n1\tp/a.png\tdim\tcafé\n2\tp/b.png\t\tx, y\n",
        'path,label,split\np/a.png,café,train\np/b.png,"x, y",Train\np/c.png,z,test\n',
    ],
)
def test_a_csv_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "set.csv").write_bytes(text.encode())
    assert contents(tmp_path / "set.csv") == {"a.png": "café", "b.png": "x, y"}
    assert read_dataset(tmp_path / "set.csv", "train").images[0] == tmp_path / "p/a.png"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a.png,1,2\nb.png,3,4", 'head it "label"'),
        ("a.png,café".encode("cp1252"), "CSV UTF-8"),
        (b"", "no rows"),
    ],
)
def test_an_unclear_csv_is_refused(tmp_path, data, message):
    (tmp_path / "set.csv").write_bytes(data)
    with pytest.raises(DataError, match=message):
        read_dataset(tmp_path / "set.csv", "train")


def test_a_row_without_a_label_is_named(tmp_path, caplog):
    (tmp_path / "set.csv").write_text("path,label\na.png,\nb.png,x\nc.png,y\n")
    assert contents(tmp_path / "set.csv") == {"b.png": "x", "c.png": "y"}
    assert "line 2: it has no label" in caplog.text


def test_idx_files_plain_or_packed(tmp_path, images):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(idx(images[:4]))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(
        gzip.compress(idx(np.uint8([7, 2, 7, 5])))
    )
    dataset = read_dataset(tmp_path, "train", limit=3)
    assert (dataset.images == images[:3]).all()
    assert (dataset.labels, dataset.classes.tolist()) == (["2", "7"], [1, 0, 1])
    (tmp_path / "train-images-idx3-ubyte").write_bytes(idx(images[:4])[:-1])
    with pytest.raises(DataError, match="not a whole IDX file"):
        read_dataset(tmp_path, "train")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"labels": np.array([{}, {}])}, "cannot read"),
        ({"labels": [1]}, "2 images but 1"),
        ({"y": [1, 2]}, "it has images, y"),
        ({"labels": np.eye(2)}, "one label an image"),
    ],
)
def test_a_bad_npz_is_refused_and_nothing_is_unpickled(tmp_path, images, labels, message):
    np.savez(tmp_path / "set.npz", images=images[:2], **labels)
    with pytest.raises(DataError, match=message):
        read_dataset(tmp_path / "set.npz", "train")


@pytest.fixture
def mirror(tmp_path):
    """A web server for one folder, which is also where it answers."""
    (tmp_path / "remote").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "remote")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield tmp_path / "remote", f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_happens_once_and_is_checked(mirror, tmp_path):
    (remote, url), cache = mirror, tmp_path / "cache"
    checksums = {"a.gz": hashlib.sha256(b"right").hexdigest()[:32]}
    with pytest.raises(DataError, match=r"cannot download.*404"):
        download(url, checksums, cache)
    (remote / "a.gz").write_bytes(gzip.compress(b"wrong"))
    with pytest.raises(DataError, match="checksum"):
        download(url, checksums, cache)
    assert not list(cache.iterdir())
    (remote / "a.gz").write_bytes(gzip.compress(b"right"))
    download(url, checksums, cache)
    (remote / "a.gz").unlink()
    download(url, checksums, cache)
    assert gzip.decompress((cache / "a.gz").read_bytes()) == b"right"


def test_the_checksums_are_those_of_fashion_mnist(mirror, tmp_path):
    expected, (remote, url) = full_fashion("test"), mirror
    for name in CHECKSUMS:
        (remote / name).symlink_to(DEBIAN_FOLDER / name)
    download(url, CHECKSUMS, tmp_path / "cache")
    assert (read_dataset(tmp_path / "cache", "test").images == expected.images).all()
