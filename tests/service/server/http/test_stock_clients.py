"""Other projects' clients, as they are. Those of tritonclient are in ../test_open_inference.py."""

import importlib
import io
import os

from tests.support.environment import SNEAKER, module, program, require, run
from tests.support.http import call

_KSERVE = """
import asyncio, sys
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from PIL import Image

async def main(url, path):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    assert await client.is_server_live(url) and await client.is_server_ready(url)
    assert await client.is_model_ready(url, "fashion")
    assert not await client.is_model_ready(url, "other")
    pixels = np.asarray(Image.open(path).convert("L"))[None]
    file = np.array([open(path, "rb").read()], object)
    for array, kind, is_binary in [(pixels, "UINT8", 0), (pixels, "UINT8", 1), (file, "BYTES", 1)]:
        tensor = InferInput("images", list(array.shape), kind)
        tensor.set_data_from_numpy(array, binary_data=bool(is_binary))
        parameters = {"binary_data_output": kind == "BYTES"}
        request = InferRequest("fashion", [tensor], parameters=parameters)
        reply = await client.infer(url, request, "fashion")
        print(*reply.get_output_by_name("label").data, reply.outputs[0].as_numpy().argmax())

asyncio.run(main(*sys.argv[1:]))
"""


def test_kserves_rest_client(server):
    python = os.environ.get("KSERVE_PYTHON")  # it needs an older protobuf than limner does
    require(python, "KSERVE_PYTHON, an interpreter that has kserve")
    done = run(python, "-I", "-c", _KSERVE, f"http://{server.http_address}", SNEAKER)
    assert done.stdout == "Sneaker 7\n" * 3


def test_a_client_generated_from_the_openapi_description(server, tmp_path, monkeypatch):
    module("openapi_python_client")
    (tmp_path / "openapi.json").write_bytes(call(server, "/openapi.json").body)
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    flags = "--path=openapi.json", "--config=config.yaml", "--meta=none", "--fail-on-warning"
    run(program("openapi-python-client"), "generate", *flags, cwd=tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    root, models, types, classify, explain, list_models = (
        importlib.import_module(f"limner_client{name}")
        for name in (
            *("", ".models", ".types"),
            *(f".api.default.{name}" for name in ("classify", "explain", "list_models")),
        )
    )

    def file(data=None):
        return types.File(io.BytesIO(data or SNEAKER.read_bytes()), "shoe.png")

    with root.Client(f"http://{server.http_address}") as client:
        (prediction,) = classify.sync(client=client, body=file(), top_k=2).predictions
        assert (prediction.label, len(prediction.top)) == ("Sneaker", 2)
        form = models.ClassifyFilesBody(files=[file(), file(b"broken")])
        outcomes = [p.outcome for p in classify.sync(client=client, body=form).predictions]
        assert outcomes == ["OUTCOME_ANSWERED", "OUTCOME_UNREADABLE"]
        request = models.ClassifyRequest(pixels=models.Pixels("AAAA", 1, 3), model="other")
        assert classify.sync(client=client, body=request).code == "NOT_FOUND"
        assert explain.sync(client=client, body=file()).reasons
        assert explain.sync(client=client, body=file(b"broken")).framed is None
        assert "fashion" in [model.name for model in list_models.sync(client=client).models]
