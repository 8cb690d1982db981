import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from google.protobuf.json_format import MessageToJson
from grpc_health.v1 import health_pb2, health_pb2_grpc

from limner import Client, Model
from limner.limits import MAX_IMAGES, MAX_MESSAGE_BYTES
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from tests.support.environment import SNEAKER, program, run
from tests.support.open_inference import infer_request
from tests.support.pictures import HEIC, encoded, photographed
from tests.support.servers import Server

FILE = SNEAKER.read_bytes()


def pixels(count, height=28, width=28, **fields):
    return pb.Pixels(data=bytes(count), height=height, width=width, **fields)


def predictions(reply):
    return list(map(wire.prediction_from, reply.predictions))


def test_a_reply_names_its_model_and_matches_the_library(server, images):
    classic = Model.load("fashion-classic")
    reply = server.stub().Classify(
        pb.ClassifyRequest(model=classic.name, pixels=wire.pixels_message(images))
    )
    assert (reply.model, reply.model_version) == (classic.name, classic.version)
    assert predictions(reply) == classic.classify_batch(images)


@pytest.mark.parametrize(
    ("fields", "code", "message"),
    [
        ({}, "INVALID_ARGUMENT", "no images"),
        ({"pixels": pixels(783)}, "INVALID_ARGUMENT", "783 bytes"),
        ({"pixels": pixels(784, -28, -28)}, "INVALID_ARGUMENT", "height -28"),
        ({"pixels": pixels(784 * 5, channels=5)}, "INVALID_ARGUMENT", "1 to 4 channels"),
        ({"pixels": pixels(784), "files": [FILE]}, "INVALID_ARGUMENT", "both"),
        ({"files": [FILE], "top_k": -1}, "INVALID_ARGUMENT", "top_k is -1"),
        ({"files": [b"x"] * (MAX_IMAGES + 1)}, "INVALID_ARGUMENT", "from 1 to 16384"),
        ({"files": [bytes(MAX_MESSAGE_BYTES)]}, "RESOURCE_EXHAUSTED", "larger than max"),
        ({"files": [FILE], "model": "é" * 99_999}, "NOT_FOUND", "fashion, fashion-classic"),
    ],
    ids=range(9),
)
def test_a_bad_request_is_told_why(server, fields, code, message):
    with pytest.raises(grpc.RpcError) as failure:
        server.stub().Classify(pb.ClassifyRequest(**fields))
    assert failure.value.code().name == code
    assert message in failure.value.details()


def test_requests_of_five_mebibytes_and_of_the_most_images(server, images):
    large = encoded(photographed(images[9], 70, size=(2300, 2300)), "BMP")
    assert len(large) > 5 * 2**20
    assert (
        server.stub().Classify(pb.ClassifyRequest(files=[large])).predictions[0].label == "Sneaker"
    )
    most = pb.ClassifyRequest(pixels=wire.pixels_message(np.resize(images, (MAX_IMAGES, 28, 28))))
    assert len(server.stub().Classify(most).predictions) == MAX_IMAGES


def test_each_concurrent_caller_gets_what_it_would_alone(model, images):
    files = [b"broken" if row % 17 == 0 else encoded(image) for row, image in enumerate(images)]

    def caller(seed):
        rng = np.random.default_rng(seed)
        for _ in range(25):
            rows, top_k = rng.integers(0, 200, rng.choice([1, 1, 2, 3, 70])), int(rng.integers(4))
            batch = images[rows] if seed % 2 else [files[row] for row in rows]
            content = {"pixels": wire.pixels_message(batch)} if seed % 2 else {"files": batch}
            request = pb.ClassifyRequest(top_k=top_k, **content)
            stub.Classify.future(request).cancel()
            with contextlib.suppress(grpc.RpcError):
                stub.Classify(request, timeout=rng.uniform(0, 0.003))
            assert predictions(stub.Classify(request)) == model.classify_batch(batch, top_k=top_k)

    with Server() as server, ThreadPoolExecutor(16) as pool:
        stub = server.stub()
        list(pool.map(caller, range(16)))
        assert server.metric("queue_duration_seconds_count") > server.metric("batch_size_count")
        assert server.metric("requests_total", code="INTERNAL") == 0


def test_a_stream_replies_in_order_until_a_bad_message(server, model, images):
    batches = [images[row : row + 1 + row % 3] for row in range(100)]
    requests = [pb.ClassifyRequest(pixels=wire.pixels_message(batch)) for batch in batches]
    replies = server.stub().ClassifyStream(iter([*requests, pb.ClassifyRequest(), requests[0]]))
    for batch in batches:
        assert predictions(next(replies)) == model.classify_batch(batch)
    with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        next(replies)


def test_explain_agrees_with_classify_and_keeps_pictures_private(client, model, images):
    for image in [*images[:10], FILE]:
        remote, local = client.explain(image), model.explain(image)
        assert remote.prediction == client.classify(image, top_k=10)
        assert (remote.evidence == local.evidence).all()
        assert (remote.maps == local.maps).all()
        assert {match.picture for match in remote.look_alikes + remote.deciders} == {None}
    with Server("--prototype-pictures") as sharing, Client(sharing.target) as trusted:
        assert (trusted.explain(FILE).look_alikes[0].picture == local.look_alikes[0].picture).all()


def test_explain_names_features_and_reports_a_bad_file(server):
    reason = server.stub().Explain(pb.ExplainRequest(file=FILE)).reasons[0]
    assert ", row " in reason.name
    assert reason.evidence > 0
    assert (
        server.stub().Explain(pb.ExplainRequest(file=b"x")).prediction.outcome
        == pb.OUTCOME_UNREADABLE
    )


def test_models_are_listed(client, model):
    default, classic = client.list_models()
    assert (default.name, default.is_default, classic.is_default) == ("fashion", True, False)
    assert json.loads(default.card)["labels"] == list(default.labels) == model.labels


def test_standard_health(server):
    check = health_pb2_grpc.HealthStub(server.channel()).Check
    for name in ("", "limner.v1.ClassifierService"):
        assert check(health_pb2.HealthCheckRequest(service=name)).status == 1
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        check(health_pb2.HealthCheckRequest(service="other"))


def test_grpcurl_classifies_by_reflection(server):
    request = MessageToJson(pb.ClassifyRequest(files=[FILE]))
    done = run(
        program("grpcurl"),
        "-plaintext",
        "-d",
        request,
        server.target,
        "limner.v1.ClassifierService/Classify",
    )
    assert json.loads(done.stdout)["predictions"][0]["label"] == "Sneaker"


def test_ten_thousand_mutations_cause_no_internal_error(server, images):
    rng, photo = np.random.default_rng(0), photographed(images[0], 1, size=(40, 36), at=(4, 4))
    kinds = "PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM"
    files = [HEIC, *(encoded(photo.convert("RGB"), kind) for kind in kinds)]

    def mutated(data):
        data = bytearray(data)
        for place in rng.integers(
            0, min(len(data), rng.choice([40, 400, 4000])), rng.integers(1, 4)
        ):
            data[place] = rng.integers(256)
        return bytes(data[: rng.integers(len(data))] if rng.random() < 0.2 else data)

    channel, stub = server.channel(), server.stub()
    for _ in range(100):
        batch = [mutated(files[kind]) for kind in rng.integers(len(files), size=50)]
        assert len(stub.Classify(pb.ClassifyRequest(files=batch), timeout=120).predictions) == 50
    small = images[:2, :4, :4]
    seeds = {
        "limner.v1.ClassifierService/Classify": pb.ClassifyRequest(
            model="fashion", pixels=wire.pixels_message(small), top_k=2
        ),
        "limner.v1.ClassifierService/Explain": pb.ExplainRequest(
            pixels=wire.pixels_message(small[:1])
        ),
        "inference.GRPCInferenceService/ModelInfer": infer_request(small, outputs={"scores": 2}),
    }
    for method, request in list(seeds.items()) * 1667:
        try:
            channel.unary_unary(f"/{method}")(mutated(request.SerializeToString()), timeout=30)
        except grpc.RpcError as error:
            assert error.code().name in ("INVALID_ARGUMENT", "NOT_FOUND"), error
    assert server.metric("worker_restarts_total") == 0
