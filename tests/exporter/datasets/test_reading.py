import gzip
import hashlib
import struct
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from limner_exporter.datasets import read_dataset
from limner_exporter.datasets.fashion_mnist import CHECKSUMS, DEBIAN_FOLDER, download
from limner_exporter.errors import DataError
from tests.support.environment import full_fashion


def idx(array):
    return (
        struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
    )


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
        ({"names": [1, 2]}, "it has images, names"),
        ({"labels": np.full((2, 2), 3)}, "one label an image"),
        ({"labels": [[0, 1], [1, 1]]}, "image 1 .* 2 labels"),
    ],
)
def test_a_bad_npz_is_refused_and_nothing_is_unpickled(tmp_path, images, labels, message):
    np.savez(tmp_path / "set.npz", images=images[:2], **labels)
    with pytest.raises(DataError, match=message):
        read_dataset(tmp_path / "set.npz", "train")


@pytest.mark.parametrize(
    ("keys", "saved"),
    [
        (("images", "labels"), lambda pixels: pixels[:, None]),
        (("X_train", "y_train"), lambda pixels: pixels.reshape(-1, 784)),
        (("train_images", "train_labels"), lambda pixels: pixels[..., None] / 254.99),
        (("arr_0", "arr_1"), lambda pixels: pixels),
    ],
)
@pytest.mark.parametrize("labels", [[1, 0, 1], [[1.0], [0.0], [1.0]], [[0, 1], [1, 0], [0, 1]]])
def test_an_npz_as_each_library_saves_it(tmp_path, images, keys, saved, labels):
    arrays = dict(zip(keys, (saved(images[:3]), labels), strict=True))
    np.savez(tmp_path / "set.npz", **arrays, x_test=images, x_val=images[:1], y_val=[0])
    dataset = read_dataset(tmp_path / "set.npz", "train")
    assert np.array_equal(dataset.images, images[:3])
    assert (dataset.labels, dataset.classes.tolist()) == (["0", "1"], [1, 0, 1])
    assert read_dataset(tmp_path / "set.npz", "test").origin.part == "val"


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
