import base64
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.environment import SNEAKER
from tests.support.http import call

INFER = "/v2/models/fashion/infer"
LENGTH = "Inference-Header-Content-Length"


def request(data, shape, datatype="UINT8", **fields):
    return {
        "inputs": [{"name": "images", "datatype": datatype, "shape": shape, "data": data}]
    } | fields


def outputs(reply):
    assert reply.status == 200, reply.body
    return {output["name"]: output["data"] for output in reply.json["outputs"]}


@pytest.mark.parametrize("count", [1, 400])
def test_json_data_may_be_flat_or_nested(server, model, images, count):
    batch = np.resize(images, (count, 28, 28))
    expected = model.run(batch).scores.ravel().tolist()
    for data in (batch.tolist(), batch.ravel().tolist()):
        assert outputs(call(server, INFER, request(data, batch.shape)))["scores"] == expected


def test_files_in_json_are_base64(server, model):
    files = [base64.b64encode(file).decode() for file in (SNEAKER.read_bytes(), b"broken")]
    path = f"/v2/models/fashion/versions/{model.version}/infer"
    reply = call(server, path, request(files, [2], "BYTES", id="r1"))
    assert (reply.json["id"], reply.json["model_version"]) == ("r1", model.version)
    assert outputs(reply)["outcome"] == ["answered", "unreadable"]


def binary(size, tail, length=None):
    tensor = {"name": "images", "datatype": "UINT8", "shape": [1, 2, 2]}
    head = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": size}}]}).encode()
    return head + tail, {LENGTH: length or len(head)}


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ([b""], "not an inference request"),
        ([{"inputs": []}], "one input"),
        ([request([0, 256], [1, 1, 2])], "from 0 to 255"),
        ([request([0.5], [1, 1, 1])], "whole numbers"),
        ([request([0.5], [1, 1, 1], "FP32")], "send UINT8"),
        ([request([1, 2, 3], [1, 2, 2])], "holds 3 elements"),
        ([request([1], [1] * 70)], "send UINT8"),
        ([request([1], [1] * 20_000)], "far too long"),
        ([request(["not base64"], [1], "BYTES")], "base64"),
        ([request([""] * 20_000, [20_000], "BYTES")], "16384"),
        ([request([1], [1, 1, 1], outputs=[{"name": "logits"}])], "any of: scores"),
        (binary(4, b"123"), "3 bytes"),
        (binary(3, b"123"), "holds 3 elements"),
        (binary(4, b"1234", "many"), LENGTH),
    ],
)
def test_a_bad_request_is_told_why(server, sent, cause):
    reply = call(server, INFER, *sent)
    assert (reply.status, cause in reply.json["error"]) == (400, True), reply.body


def test_what_is_not_there_is_404(server):
    for path in ("other", "other/ready", "fashion/versions/7/config", "%ff%00/stats"):
        assert call(server, f"/v2/models/{path}").status == 404


@given(
    st.recursive(st.integers(-1, 256) | st.text("QUJD[],=", max_size=4), st.lists, max_leaves=6),
    st.lists(st.integers(-1, 3) | st.integers(), max_size=5),
    st.sampled_from(["UINT8", "BYTES", "FP32"]),
)
def test_no_tensor_makes_the_server_fail(server, data, shape, datatype):
    assert call(server, INFER, request(data, shape, datatype)).status in (200, 400)
