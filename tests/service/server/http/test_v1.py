import base64
import gzip
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st

from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from tests.support.environment import ROOT, SNEAKER, program, run
from tests.support.http import call, form

SHOE, BAG = SNEAKER.read_bytes(), (ROOT / "samples/bag.png").read_bytes()


def as_json(message):
    return json_format.MessageToDict(message, preserving_proto_field_name=True)


def assert_same(reply, expected):
    """The same message to the bit, with no field left out."""
    assert reply.status == 200, reply.body
    assert json_format.ParseDict(reply.json, type(expected)()) == expected
    assert_whole(reply.json, expected.DESCRIPTOR)


def assert_whole(value, descriptor):
    assert set(value) == set(descriptor.fields_by_name)
    for field in descriptor.fields:
        if field.message_type and value[field.name]:
            for inner in value[field.name] if field.is_repeated else [value[field.name]]:
                assert_whole(inner, field.message_type)


@pytest.mark.parametrize(
    "flags",
    [
        ["--data-binary", f"@{SNEAKER}"],
        ["--data-binary", f"@{SNEAKER}", "-H", "Content-Type: image/png", "--http2"],
        ["--data-binary", f"@{SNEAKER}", "-H", "Transfer-Encoding: chunked"],
        ["--data-binary", f"@{SNEAKER}", "-H", "Expect: 100-continue", "--expect100-timeout", 900],
        ["--data-binary", f"@{SNEAKER}", "--http1.0"],
        ["-F", f"files=@{SNEAKER}"],
        ["-F", f"file=@{SNEAKER}", "-F", "top_k=2"],
        ["-d", json.dumps({"files": [base64.b64encode(SHOE).decode()], "topK": "2"})],
    ],
)
def test_curl_is_all_that_a_caller_needs(server, flags):
    reply = run(program("curl"), "-sf", *flags, f"{server.http_address}/v1/classify", timeout=60)
    assert json.loads(reply.stdout)["predictions"][0]["label"] == "Sneaker"


@pytest.mark.parametrize("options", [{}, {"top_k": 3, "min_confidence": 0.75}])
def test_the_answers_are_those_of_grpc(server, images, options):
    options = options | {"model": "fashion-classic"}
    path = "/v1/classify?" + "&".join(f"{name}={value}" for name, value in options.items())
    noise = np.random.default_rng(0).integers(0, 256, (2, 28, 28), np.uint8)
    for count in (1, 400):  # on the loop, and on a thread in slices
        pixels = wire.pixels_message(np.concatenate([noise, images[:count]]))
        request = pb.ClassifyRequest(pixels=pixels, **options)
        assert_same(call(server, "/v1/classify", as_json(request)), server.stub().Classify(request))
    files = [SHOE, b"broken", b"", BAG]
    expected = server.stub().Classify(pb.ClassifyRequest(files=files, **options))
    assert_same(call(server, path, *form(*(("files", file) for file in files))), expected)
    expected = server.stub().Classify(pb.ClassifyRequest(files=[b"broken"], **options))
    assert_same(call(server, path, b"broken"), expected)


def test_explanations_are_those_of_grpc(server):
    for file in (SHOE, b"broken"):
        expected = server.stub().Explain(pb.ExplainRequest(file=file))
        assert_same(call(server, "/v1/explain", file), expected)
    assert_same(call(server, "/v1/explain", *form(("files", b"broken"))), expected)


def test_the_models_are_listed(server, model):
    reply = call(server, "/v1/models").json
    assert_whole(reply, pb.ListModelsResponse.DESCRIPTOR)
    assert [(m["version"], m["labels"]) for m in reply["models"] if m["is_default"]] == [
        (model.version, list(model.labels))
    ]


def test_calls_at_once_each_get_their_own_answer(server, images):
    def differs(number):
        request = pb.ClassifyRequest(
            model=("fashion", "fashion-classic")[number % 2],
            pixels=wire.pixels_message(images[number : number + 1 + number % 3]),
            top_k=number % 4,
        )
        reply = call(server, "/v1/classify", as_json(request)).json
        return json_format.ParseDict(reply, pb.ClassifyResponse()) != stub.Classify(request)

    stub = server.stub()
    with ThreadPoolExecutor(16) as pool:
        assert not any(pool.map(differs, range(160)))


@pytest.mark.parametrize(("name", "squeeze"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_body_is_limited_by_what_it_holds(server, name, squeeze):
    headers = {"Content-Encoding": name}
    assert call(server, "/v1/classify", squeeze(SHOE), headers).labels == ["Sneaker"]
    assert call(server, "/v1/classify", squeeze(SHOE)[:-9], headers).status == 400
    assert call(server, "/v1/classify", squeeze(bytes(65 * 2**20), 1), headers).status == 413


def test_json_as_windows_saves_it_is_read(server):
    text = json.dumps({"files": [base64.encodebytes(SHOE).decode()]}, indent=2)
    body = ("\n" + text).replace("\n", "\r\n").encode("utf-8-sig")
    assert call(server, "/v1/classify", body).labels == ["Sneaker"]


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        (["/v1/classify", b""], 400, "empty"),
        (["/v1/classify", b"{"], 400, "JSON"),
        (["/v1/classify", SHOE, {"Content-Type": "application/json"}], 400, "JSON"),
        (["/v1/classify", {"images": []}], 400, '"images"'),
        (["/v1/classify", {"files": [""] * 20_000}], 400, "16384"),
        (["/v1/classify", b'{"files": ' + b"[" * 9000], 400, "JSON"),
        (["/v1/classify", {"pixels": {"data": "AAAA", "height": 2, "width": 1}}], 400, "3 bytes"),
        (["/v1/classify", *form(("picture", SHOE))], 400, "picture"),
        (["/v1/classify", b"--edge\r\n", form()[1]], 400, "multipart"),
        (["/v1/classify?top_k=many", SHOE], 400, "top_k"),
        (["/v1/classify?top_k=-1", SHOE], 400, "top_k"),
        (["/v1/classify?topk=1", SHOE], 400, "top_k"),
        (["/v1/classify?min_confidence=2", SHOE], 400, "min_confidence"),
        (["/v1/classify?model=a", {"model": "b"}], 400, "twice"),
        (["/v1/explain", *form(("files", SHOE), ("files", BAG))], 400, "one"),
        (["/v1/classify", SHOE, {"Content-Encoding": "br"}], 400, "gzip"),
        (["/v1/classify?model=other", SHOE], 404, "fashion-classic"),
        (["/classify", SHOE], 404, "/v1/classify"),
        (["/v1/classify"], 405, "POST"),
    ],
)
def test_a_bad_request_is_told_why(server, sent, status, cause):
    reply = call(server, *sent)
    assert (reply.status, cause in reply.json["error"]) == (status, True), reply.body


def test_empty_options_are_the_defaults(server):
    assert call(server, "/v1/classify?model=&top_k=", SHOE).labels == ["Sneaker"]


_NAMES = st.sampled_from(
    [*pb.ClassifyRequest.DESCRIPTOR.fields_by_name, *pb.Pixels.DESCRIPTOR.fields_by_name]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_NAMES, inner, max_size=4),
)


@given(st.dictionaries(_NAMES, _VALUES, max_size=3))
def test_no_json_makes_the_server_fail(server, content):
    assert call(server, "/v1/classify", content).status in (200, 400, 404)
