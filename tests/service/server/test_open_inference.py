import queue

import grpc
import numpy as np
import pytest
from google.protobuf.message import Message

from limner.server.protocols.open_inference.messages import NAME, message_class
from tests.support.environment import SNEAKER, module, program, run
from tests.support.open_inference import infer_request
from tests.support.servers import eventually


@pytest.fixture(params=["grpc", "http"])
def protocol(request):
    return request.param


@pytest.fixture
def address(protocol, server):
    return server.target if protocol == "grpc" else server.http_address


@pytest.fixture
def triton(protocol):
    return module(f"tritonclient.{protocol}")


@pytest.fixture
def peer(triton, address):
    with triton.InferenceServerClient(address) as connected:
        yield connected


def plain(reply):
    """gRPC's messages as the dicts that REST gives."""
    if isinstance(reply, Message):
        return {field.name: plain(value) for field, value in reply.ListFields()}
    return list(map(plain, reply)) if hasattr(reply, "append") else reply


def infer(server, request):
    reply = server.channel().unary_unary(f"/{NAME}/ModelInfer")(request.SerializeToString())
    return message_class("ModelInferResponse").FromString(reply)


def tensor(triton, array, datatype):
    return [triton.InferInput("images", list(array.shape), datatype).set_data_from_numpy(array)]


def test_tritonclient_reads_the_metadata(peer, model):
    assert peer.is_server_live()
    assert peer.is_server_ready()
    assert peer.is_model_ready("fashion")
    assert not peer.is_model_ready("fashion", "0")
    assert "classification" in plain(peer.get_server_metadata())["extensions"]
    metadata = plain(peer.get_model_metadata("fashion"))
    assert (metadata["versions"], metadata["inputs"][0]["shape"]) == ([model.version], [-1, 28, 28])
    config = plain(peer.get_model_config("fashion"))
    assert config.get("config", config)["output"][0]["dims"] == [10]
    index = plain(peer.get_model_repository_index())
    listed = index["models"] if isinstance(index, dict) else index
    assert {"name": "fashion", "version": model.version, "state": "READY"} in listed


def test_the_statistics_are_of_every_worker(triton, peer, address, images):
    def counts():
        (of,) = plain(peer.get_inference_statistics("fashion-classic"))["model_stats"]
        successes = of["inference_stats"]["success"].get("count", 0)
        return np.array([of.get("inference_count", 0), successes])

    before = counts()
    for _ in range(8):
        with triton.InferenceServerClient(address) as another:
            another.infer("fashion-classic", tensor(triton, images[:3], "UINT8"))
    eventually(lambda: (counts() - before).tolist() == [24, 8])
    assert len(plain(peer.get_inference_statistics())["model_stats"]) == 2


def test_tritonclient_sends_pixels(triton, peer, model, images):
    reply = peer.infer("fashion", tensor(triton, images, "UINT8"), request_id="r1")
    expected = model.classify_batch(images)
    assert plain(reply.get_response())["id"] == "r1"
    assert (reply.as_numpy("scores") == model.run(images).scores).all()
    assert reply.as_numpy("confidence").tolist() == [p.confidence for p in expected]
    for name in ("label", "best_guess", "outcome"):
        assert reply.as_numpy(name).tolist() == [str(getattr(p, name)).encode() for p in expected]


def test_tritonclient_sends_files_and_asks_for_classes(triton, peer):
    files = tensor(triton, np.array([b"broken", SNEAKER.read_bytes()], object), "BYTES")
    outputs = [
        triton.InferRequestedOutput("scores", class_count=3),
        triton.InferRequestedOutput("error"),
    ]
    reply = peer.infer("fashion", files, outputs=outputs)
    bad, good = reply.as_numpy("scores")
    assert (bad.tolist(), good[0].split(b":")[1:]) == ([b""] * 3, [b"7", b"Sneaker"])
    assert [bool(error) for error in reply.as_numpy("error")] == [True, False]
    assert peer.infer("fashion", files).as_numpy("label").tolist() == [b"", b"Sneaker"]


def test_channels_may_come_first(triton, peer, images):
    last = np.stack([images[:2], images[2:4], images[4:6]], axis=3)
    first = last.transpose(0, 3, 1, 2)
    replies = [peer.infer("fashion", tensor(triton, array, "UINT8")) for array in (last, first)]
    assert np.array_equal(*(reply.as_numpy("scores") for reply in replies))


def test_tritonclient_mixes_json_binary_and_compression(server, model, images):
    triton = module("tritonclient.http")
    pixels = triton.InferInput("images", [2, 28, 28], "UINT8")
    outputs = [triton.InferRequestedOutput(name, name == "label") for name in ("scores", "label")]
    with triton.InferenceServerClient(server.http_address) as peer:
        for is_binary, squeeze in [(False, None), (True, "gzip"), (False, "deflate")]:
            pixels.set_data_from_numpy(images[:2], is_binary)
            options = {"outputs": outputs, "request_compression_algorithm": squeeze}
            reply = peer.infer("fashion", [pixels], **options)
            assert np.array_equal(reply.as_numpy("scores"), model.run(images[:2]).scores)
            assert reply.as_numpy("label").shape == (2,)
        with pytest.raises(triton.InferenceServerException, match="the models are"):
            peer.infer("other", [pixels])


def test_a_stream_answers_in_order_and_outlives_a_failure(server, model, images):
    triton, replies = module("tritonclient.grpc"), queue.SimpleQueue()
    with triton.InferenceServerClient(server.target) as peer:
        peer.start_stream(lambda result, error: replies.put(error or result))
        for row, name in enumerate(["fashion", "other", "fashion"]):
            pixels = tensor(triton, images[row : row + 1], "UINT8")
            peer.async_stream_infer(name, pixels, request_id=str(row))
        first, failure, last = (replies.get(timeout=60) for _ in range(3))
    assert (first.get_response().id, last.get_response().id) == ("0", "2")
    assert np.array_equal(last.as_numpy("scores"), model.run(images[2:3]).scores)
    assert "no model 'other'" in failure.message()


@pytest.mark.parametrize("way", ["grpc", "grpc --streaming", "http"])
def test_perf_analyzer_runs(server, way):
    address = server.http_address if way == "http" else server.target
    flags = f"-i {way} -u {address} -m fashion -b 4 -p 300 -s 100 -r 3".split()
    report = run(program("perf_analyzer"), *flags, timeout=60).stdout
    assert "infer/sec" in report
    assert "Execution count" in report


def test_typed_contents_equal_raw_ones_and_must_fit_a_byte(server, images):
    raw, typed = infer_request(images[:2]), infer_request(images[:2])
    del typed.raw_input_contents[:]
    typed.inputs[0].contents.uint_contents.extend(images[:2].ravel().tolist())
    assert infer(server, typed) == infer(server, raw)
    typed.inputs[0].contents.uint_contents[0] = 256
    with pytest.raises(grpc.RpcError, match="the value 256"):
        infer(server, typed)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r: setattr(r.inputs[0], "name", "x"), "named images"),
        (lambda r: setattr(r.inputs[0], "datatype", "FP32"), "send UINT8"),
        (lambda r: r.inputs[0].shape.append(3), "holds 784 elements"),
        (lambda r: r.outputs.add(name="logits"), "any of: scores"),
        (lambda r: setattr(r, "model_version", "7"), "no version"),
    ],
)
def test_a_bad_request_is_told_why(server, images, spoil, message):
    spoil(request := infer_request(images[:1]))
    with pytest.raises(grpc.RpcError, match=message):
        infer(server, request)
