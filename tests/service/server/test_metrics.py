import contextlib
import threading
from collections import Counter

import grpc
import pytest

from limner import Client, Model
from limner.limits import MAX_MESSAGE_BYTES
from limner.server.grpc.handlers import MAX_STREAMS
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from tests.support.environment import program, run
from tests.support.servers import Server, eventually


def test_one_scrape_totals_every_worker(model, images):
    with Server("--workers=2") as server:
        for _ in range(20):  # each on a new connection, so both workers get some
            server.stub().Classify(pb.ClassifyRequest(pixels=wire.pixels_message(images)))
        server.stub().Classify(pb.ClassifyRequest(files=[b"broken"]))
        with contextlib.suppress(grpc.RpcError):
            server.stub().Classify(pb.ClassifyRequest(model="a caller's text"))

        assert server.metric("requests_total", model="fashion", method="Classify", code="OK") == 21
        assert server.metric("requests_total", model="", code="NOT_FOUND") == 1
        assert server.metric("request_duration_seconds_count") == 22
        assert server.metric("batch_size_sum") == server.metric("confidence_count") == 4000
        assert server.metric("inference_duration_seconds_count") == server.metric(
            "batch_size_count"
        )
        for (outcome, label), count in Counter(
            (p.outcome, p.label) for p in model.classify_batch(images)
        ).items():
            assert (
                server.metric("predictions_total", outcome=str(outcome), label=label) == 20 * count
            )
        assert server.metric("predictions_total", outcome="unreadable") == 1
        assert server.metric("model_info", version=model.version, provider="cpu") == 1
        assert server.metric("model_loads_total", result="success") == 2
        assert 'limner_queued_images{model="fashion"} 0.0' in server.get("/metrics")[1]
        assert "caller" not in server.get("/metrics")[1]


def test_labels_stay_text_and_promtool_approves(awkward_model, images):
    with Server(awkward_model) as server, Client(server.target) as client:
        client.classify_batch(images)
        for label in Model.load(awkward_model).labels:
            assert server.metric("predictions_total", label=label) > 0
        run(program("promtool"), "check", "metrics", input=server.get("/metrics")[1])


def test_the_port_has_probes_and_nothing_else(server):
    assert [server.get(path)[0] for path in ("/livez", "/readyz", "/", "/classify")] == [
        200,
        200,
        404,
        404,
    ]


def test_every_failure_that_a_caller_sees_is_counted():
    with Server("fashion-classic", "--min-confidence=0.25") as server:
        stub, is_done = server.stub(), threading.Event()

        def silence():
            is_done.wait()
            yield from ()

        streams = [stub.ClassifyStream(silence()) for _ in range(MAX_STREAMS + 20)]
        eventually(lambda: sum(stream.done() for stream in streams) == 20)
        is_done.set()
        assert server.metric("requests_total", code="RESOURCE_EXHAUSTED") == 20

        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            stub.Classify(pb.ClassifyRequest(files=[bytes(MAX_MESSAGE_BYTES)]))
        assert server.metric("requests_total", method="Classify", code="RESOURCE_EXHAUSTED") == 1

        never_sent = server.channel().stream_unary("/limner.v1.ClassifierService/Classify")
        is_done.clear()
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            never_sent(silence(), timeout=2)
        is_done.set()
        eventually(lambda: server.metric("requests_total", code="DEADLINE_EXCEEDED") == 1)

        (info,) = stub.ListModels(pb.ListModelsRequest()).models
        assert info.min_confidence == 0.25
        assert server.metric("model_threshold", threshold="min_confidence") == 0.25
        assert server.metric("pickup_delay_seconds_count") == 1
