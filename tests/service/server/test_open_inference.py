import grpc
import numpy as np
import pytest

from limner.server.protocols.open_inference.messages import NAME, message_class
from tests.support.environment import SNEAKER, module, program, run
from tests.support.open_inference import infer_request


@pytest.fixture(scope="module")
def triton():
    return module("tritonclient.grpc")


@pytest.fixture
def peer(triton, server):
    with triton.InferenceServerClient(server.target) as connected:
        yield connected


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
    assert "classification" in peer.get_server_metadata().extensions
    metadata = peer.get_model_metadata("fashion")
    assert (metadata.versions, metadata.inputs[0].shape) == ([model.version], [-1, 28, 28])
    assert peer.get_model_config("fashion").config.output[0].dims == [10]


def test_tritonclient_sends_pixels(triton, peer, model, images):
    reply = peer.infer("fashion", tensor(triton, images, "UINT8"), request_id="r1")
    expected = model.classify_batch(images)
    assert reply.get_response().id == "r1"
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


def test_perf_analyzer_runs(server):
    flags = "-i", "grpc", "-m", "fashion", "-b", "4", "-p", "300", "-s", "100", "-r", "3"
    assert (
        "infer/sec" in run(program("perf_analyzer"), "-u", server.target, *flags, timeout=60).stdout
    )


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
