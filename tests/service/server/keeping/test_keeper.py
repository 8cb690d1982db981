import fcntl
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from limner import Client
from tests.support.environment import SNEAKER
from tests.support.http import call, form
from tests.support.servers import Server, eventually

NOISE = np.random.default_rng(0).integers(0, 256, (150, 28, 28), np.uint8)


def encoded(pixels, kind):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("declined") / "kept"


@pytest.fixture(scope="module")
def running(root):
    with Server("fashion", "--http-port=0", f"--keep-declined={root}", "--keep-mib=1") as server:
        yield server


@pytest.fixture
def keeping(running, root):
    """A server with an empty folder, and a way to wait until it has dealt with so many more."""
    shutil.rmtree(root / "fashion", ignore_errors=True)

    def counts():
        results = ("kept", "duplicate", "dropped")
        return np.array([running.metric("declined_pictures_total", result=r) for r in results])

    def settled(total):
        eventually(lambda: (counts() - before).sum() == total, 120)
        return (counts() - before).tolist()

    before = counts()
    with Client(running.target) as client:
        yield client, settled


def test_each_door_keeps_what_was_declined_once_and_as_it_was_sent(keeping, running, root, model):
    client, settled = keeping
    jpeg, webp = encoded(NOISE[0], "JPEG"), encoded(NOISE[1], "WEBP")
    client.classify_batch([b"broken", SNEAKER, jpeg, jpeg])
    client.classify(NOISE[2])
    call(running, "/v1/classify", jpeg)
    call(running, "/v1/explain", *form(("file", webp)))
    assert settled(5) == [3, 2, 0]
    files = {path.suffix: path for path in root.glob("fashion/unfamiliar/*")}
    assert len(list(root.glob("*/*/*"))) == 6
    assert (files[".jpg"].read_bytes(), files[".webp"].read_bytes()) == (jpeg, webp)
    assert np.array_equal(Image.open(files[".png"]), NOISE[2])
    record, expected = (
        json.loads(files[".jpg"].with_suffix(".json").read_text()),
        model.classify(jpeg),
    )
    for name in ("model_version", "best_guess", "confidence", "strangeness", "sign"):
        assert record[name] == getattr(expected, name)
    assert not any(path.stat().st_mode & 0o077 for path in (root, *root.rglob("*")))


def test_an_unsure_picture_goes_under_its_outcome(keeping, root, model, images):
    client, settled = keeping
    outcomes = [str(prediction.outcome) for prediction in model.classify_batch(images)]
    client.classify(images[outcomes.index("unsure")])
    assert settled(1) == [1, 0, 0]
    assert len(list(root.glob("fashion/unsure/*.png"))) == 1


def test_a_stuck_disk_holds_up_no_call_and_the_folder_stays_bounded(keeping, root):
    client, settled = keeping
    with (root / ".limner-kept").open() as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        predictions = client.classify_batch(NOISE[:150])
        predictions += client.classify_batch([encoded(NOISE[0], "JPEG")] * 4050)
        assert client.classify(SNEAKER).label == "Sneaker"
        assert not list(root.glob("*/*/*"))
    assert not any(prediction.label for prediction in predictions)
    assert settled(4200) == [151, 4096 - 151, 4200 - 4096]
    assert 2**19 < sum(4096 for _ in root.glob("*/*/*")) <= 2**20


def test_a_failing_disk_fails_no_call_and_is_logged_once(keeping, running, root):
    client, settled = keeping
    (root / "fashion").touch()
    assert len(client.classify_batch(NOISE[:3])) == 3
    assert settled(3) == [0, 0, 3]
    assert [line["message"] for line in running.logs()].count("Cannot keep declined pictures") == 1
    (root / "fashion").unlink()
    client.classify(NOISE[0])
    assert settled(4) == [1, 0, 3]
