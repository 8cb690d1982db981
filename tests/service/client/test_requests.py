"""How a batch is split. The replies are made up, so that they can take any time."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from limner.client import pacing
from limner.client.requests import Requests
from limner.v1 import classifier_pb2 as pb
from tests.support.environment import SNEAKER
from tests.support.pictures import encoded

WIDTH, NOW = 4, 1000.0
PIXELS = np.zeros((3000, 8, 8), np.uint8)


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: NOW))


def sizes(requests, images, seconds_an_image, round_trip=0.0, version="a", error=""):
    batch, sent = requests.batch(images, (0, "", None), lambda: WIDTH), []
    for message in batch.messages():
        count = len(message.positions)
        prediction = {
            "outcome": pb.OUTCOME_UNREADABLE if error else pb.OUTCOME_UNSURE,
            "error": error,
        }
        reply = pb.ClassifyResponse(predictions=[prediction] * count, model_version=version)
        batch.record(message, reply, NOW - round_trip - count * seconds_an_image)
        sent.append(list(message.positions))
    assert sorted(position for each in sent for position in each) == list(range(len(images)))
    return list(map(len, sent))


@given(st.floats(0.5, 600), st.floats(1e-5, 0.06), st.booleans())
def test_the_messages_under_way_meet_their_deadline(timeout, seconds_an_image, as_files):
    images = [SNEAKER.read_bytes()] * 600 if as_files else PIXELS[:600]
    first, *later = sizes(Requests("", timeout), images, seconds_an_image)
    assert first * seconds_an_image < timeout / 2
    assert WIDTH * max(later) * seconds_an_image < timeout * 0.6


def test_large_pictures_count_by_their_pixels_and_not_their_bytes():
    picture = encoded(Image.new("RGBA", (4000, 3000)))
    assert 154 * len(picture) < 8 * 2**20
    assert max(sizes(Requests("", 30), [picture] * 154, 1e-5)) < 60


def test_pictures_too_slow_to_share_a_deadline_go_one_at_a_time():
    requests, pictures = Requests("", 2), [SNEAKER.read_bytes()] * 3
    sizes(requests, pictures, 0.8)
    batch = requests.batch(pictures, (0, "", None), lambda: WIDTH)
    assert list(map(batch.width_for, batch.messages())) == [1, 1, 1]


@pytest.mark.parametrize(("timeout", "round_trip"), [(30, 0), (0.5, 0.08)])
def test_a_fast_model_soon_gets_large_messages(timeout, round_trip):
    requests = Requests("", timeout)
    sizes(requests, PIXELS[:1000], 1e-5)
    sizes(requests, PIXELS[:1], 1e-5, round_trip)
    assert min(sizes(requests, PIXELS, 1e-5, round_trip)) > 500


def test_a_model_that_has_become_slow_gets_small_messages_again():
    requests = Requests("", 30)
    sizes(requests, PIXELS, 1e-5)
    assert max(sizes(requests, PIXELS, 0.02)[1:]) <= 50


def test_a_quick_reply_is_no_guide_if_it_is_old_unreadable_or_another_versions(monkeypatch):
    requests = Requests("", 30)
    sizes(requests, PIXELS[:5], 1e-5, error="not an image")
    assert sizes(requests, PIXELS, 1e-5)[0] == 125
    sizes(requests, PIXELS[:1], 0.05, version="b")
    assert sizes(requests, PIXELS, 1e-5, version="b")[0] <= 125
    monkeypatch.setattr(pacing.time, "monotonic", lambda: NOW + 60)
    assert sizes(requests, PIXELS, 1e-5, version="b")[0] == 125
