"""How a batch is split. The replies are made up, so that they can take any time."""

import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from limner.client.requests import Requests
from limner.v1 import classifier_pb2 as pb
from tests.support.environment import SNEAKER
from tests.support.pictures import encoded

WIDTH = 4
PIXELS = np.zeros((3000, 8, 8), np.uint8)


def sizes(requests, images, seconds_an_image, round_trip=0.0):
    batch, sent = requests.batch(images, (0, "", None), lambda: WIDTH), []
    for message in batch.messages():
        count = len(message.positions)
        reply = pb.ClassifyResponse(predictions=[{"outcome": pb.OUTCOME_ANSWERED}] * count)
        batch.record(message, reply, time.monotonic() - round_trip - count * seconds_an_image)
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
