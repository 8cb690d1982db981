"""The request path and the limner.v1 codec, with no transport."""

import dataclasses
import gc
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner import Model
from limner.images.costs import MAX_MEMORY, Cost
from limner.model.explaining import Explainer
from limner.results.table import Legend, Results
from limner.server.core.admission import MAX_CALLS, Admission
from limner.server.core.lanes import Lanes, Turns
from limner.server.core.served import Served
from limner.server.core.service import Service
from limner.server.errors import BadRequestError
from limner.server.grpc.threads import Doorway, HandlerThreads
from limner.server.protocols.classifier import Classifier
from limner.server.protocols.replies import ReplyEncoder
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from tests.support.servers import eventually, request_of


def serving(*models):
    service = Service(Admission(max_images=10**5, max_bytes=2**27), models[0].name)
    for model in models:
        service.add(Served(model, service.meter))
    return service


def answer(service, method, request):
    with service.call(method, lambda: True) as call:
        return Classifier(service, False).methods[method].answer(call, request)


@given(
    labels=st.lists(st.text(max_size=200), min_size=2, max_size=20),
    top_k=st.integers(0, 20),
    seed=st.integers(0, 99),
)
def test_replies_are_what_the_library_would_have_written(labels, top_k, seed):
    rng, legend = np.random.default_rng(seed), Legend("m", "v", labels, ["a", "b"])
    numbers = rng.integers([1, 0, 0, 0], [4, len(labels), 2, 10**6], (9, 4)).T
    figures = rng.choice(np.float32([0, 1e-30, 0.5, 1, np.inf]), (2, 9))
    by_class = rng.random((2, 9, len(labels)), np.float32)
    results = Results(legend, *numbers, *figures, *by_class).with_unreadable({3: labels[0] + "?"})
    encoder = ReplyEncoder(legend)
    reply = pb.ClassifyResponse.FromString(b"".join(encoder.rows(results, top_k)) + encoder.trailer)
    predictions = map(wire.prediction_message, results.predictions(top_k))
    assert reply == pb.ClassifyResponse(predictions=predictions, model="m", model_version="v")


def test_a_slow_model_runs_small_batches_and_refuses_minutes_of_work(images, monkeypatch):
    slow = Model.load("fashion-classic")
    monkeypatch.setattr(slow, "seconds_a_run", lambda count: 0.06 * count)
    service = serving(slow)
    answer(service, "Classify", request_of(images, 5))
    assert service.series()["batch_size", slow.name][0] == 5  # runs of one image
    with pytest.raises(BadRequestError, match="send from 1 to 500, which is 30 s"):
        answer(service, "Classify", request_of(images, 501))


def test_a_large_call_is_encoded_in_slices_and_an_oversize_reply_is_refused(model, images):
    service = serving(model)
    with service.call("Classify", lambda: True) as call:
        served = service.find(call, "")
        sizes = service.classify(call, served, np.tile(images, (20, 1, 1)), len)
        assert max(sizes) <= served.images_a_slice < sum(sizes) == 4000
    with (
        pytest.raises(BadRequestError, match="would take 65 MiB"),
        service.call("Classify", lambda: True) as call,
    ):
        service.classify(call, served, images, len, reply_bytes=65 * 2**20)


def test_a_streams_like_messages_share_a_run(model, images):
    service = serving(model)
    like = [request_of(images[row:], 2) for row in range(3)]
    for unlike in (request_of(images, 1, top_k=1), pb.ClassifyRequest()):
        with service.call("ClassifyStream", lambda: True) as call:
            stream = Classifier(service, False).streams["ClassifyStream"]
            replies = stream.answer(call, [*like, unlike, *like])
        assert replies == [answer(service, "Classify", request) for request in like]
    assert service.series()["requests_total", model.name, "ClassifyStream", "OK"] == [6]


def test_explaining_many_models_keeps_only_a_few_explainers(images):
    def count():
        return sum(isinstance(each, Explainer) for each in gc.get_objects())

    file = Model.load("fashion-classic").file
    models = [Model(dataclasses.replace(file, name=name, version=name)) for name in "abcdefgh"]
    service, pixels, before = serving(*models), request_of(images, 1).pixels, count()
    for model in models:
        answer(service, "Explain", pb.ExplainRequest(model=model.name, pixels=pixels))
    assert count() - before <= 4


THUMBNAIL = Cost(2**16, 0.0001)


def decode(lanes, cost):
    with Turns(lanes, lambda: True) as admit, admit(cost):
        pass


@pytest.mark.parametrize("large", [Cost(MAX_MEMORY, 0.001), Cost(2**20, 0.4)])
def test_a_small_file_waits_behind_none_that_is_large_or_slow(large):
    lanes = Lanes()

    with ThreadPoolExecutor(2) as pool, Turns(lanes, lambda: True) as admit:
        admit(THUMBNAIL)
        with admit(large):  # which gives up the thumbnails' lane
            waiting = pool.submit(decode, lanes, large)
            pool.submit(decode, lanes, THUMBNAIL).result(timeout=30)
            pool.submit(decode, lanes, Cost(6 * 2**20, 0.003)).result(timeout=30)
            assert not waiting.done()


def test_thumbnails_in_a_row_share_a_turn_until_their_slice_ends():
    lanes = Lanes()
    with ThreadPoolExecutor(1) as pool:
        with Turns(lanes, lambda: True) as admit:
            for _ in range(2):
                with admit(THUMBNAIL):
                    pass
            other = pool.submit(decode, lanes, THUMBNAIL)
            assert not wait([other], timeout=0.1).done
        other.result(timeout=30)


def test_a_swamped_worker_lets_one_call_in_as_another_leaves():
    admission, gates = Admission(2**20, 2**30), [threading.Event() for _ in range(MAX_CALLS + 1)]
    doorway = Doorway(HandlerThreads(), admission)

    def is_let_in(gate):
        return not doorway.submit(lambda: doorway.must_refuse or gate.wait(30)).done()

    inside = [doorway.submit(gate.wait, 30) for gate in gates[1:]]
    claims = [admission.take_work("model", 1, 0, 0, None) for _ in range(MAX_CALLS)]
    admission.release_work("model", 1, claims.pop())
    assert not is_let_in(gates[0])
    gates[1].set()
    inside[0].result(timeout=30)
    eventually(lambda: is_let_in(gates[0]))
    assert not is_let_in(gates[0])
    for claim in claims[: MAX_CALLS // 2]:
        admission.release_work("model", 1, claim)
    assert is_let_in(gates[0])  # slow senders alone shut nobody out
    for gate in gates:
        gate.set()
