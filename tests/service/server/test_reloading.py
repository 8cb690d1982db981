import shutil

import pytest

from limner import Client, Model, ServiceError
from limner.model.file import BUNDLED, model_path
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from tests.support.servers import Server, eventually, load

FASHION, CLASSIC = map(model_path, BUNDLED)
QUICKLY = "--reload-interval=0.02"


def serves(server, model):
    return server.metric("model_info", version=Model.load(model).version)


def test_reloads_with_broken_files_fail_no_call(tmp_path, images):
    models, path = [Model.load(name) for name in BUNDLED], tmp_path / "live.onnx"
    expected = {model.version: model.classify_batch(images[:100]) for model in models}
    request, seen = pb.ClassifyRequest(pixels=wire.pixels_message(images[:100])), set()
    shutil.copy(CLASSIC, path)

    def call():
        reply = stub.Classify(request)
        seen.add(reply.model_version)
        assert list(map(wire.prediction_from, reply.predictions)) == expected[reply.model_version]

    with Server(tmp_path, QUICKLY, "--workers=2") as server:
        stub = server.stub()
        with load(call, threads=2) as results:
            for turn in range(20):
                model, failures = (
                    models[turn % 2],
                    server.metric("model_loads_total", result="failure"),
                )
                if turn % 3 == 0:
                    path.write_bytes(model.file.data[: 1000 * turn])
                    eventually(
                        lambda n=failures: server.metric("model_loads_total", result="failure") > n
                    )
                path.write_bytes(model.file.data)
                eventually(lambda v=model.version: server.metric("model_info", version=v))
        assert set(results) == {"ok"}
        assert seen == set(expected)
        assert any("cut short" in line.get("cause", "") for line in server.logs())


def test_files_come_and_go_and_the_default_never_shifts(tmp_path, images):
    shutil.copy(FASHION, tmp_path / "m.onnx")
    (tmp_path / "z.onnx").write_text("broken from the start")
    with Server(tmp_path, QUICKLY) as server, Client(server.target) as client:
        assert server.metric("model_stale", model="z") == server.metric("model_stale") == 1
        (tmp_path / "z.onnx").unlink()
        shutil.copy(CLASSIC, tmp_path / "a\udcff.onnx")  # a name that is not UTF-8
        eventually(lambda: serves(server, CLASSIC))
        assert client.classify(images[0]) == Model.load(FASHION).classify(images[0])
        (tmp_path / "m.onnx").unlink()
        eventually(lambda: len(client.list_models()) == 1)
        assert server.metric("model_stale") == 0
        with pytest.raises(ServiceError, match=r"no model 'm'; the models are: a\?"):
            client.classify(images[0])


def test_kubernetes_symlink_swap(tmp_path):
    def publish(folder, model):
        (tmp_path / folder).mkdir()
        shutil.copy(model, tmp_path / folder / "m.onnx")
        (tmp_path / "..data_tmp").symlink_to(folder)
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")

    publish("..first", FASHION)
    (tmp_path / "m.onnx").symlink_to("..data/m.onnx")
    with Server(tmp_path, QUICKLY) as server:
        publish("..second", CLASSIC)
        shutil.rmtree(tmp_path / "..first")
        eventually(lambda: serves(server, CLASSIC))
        assert server.metric("model_info") == 1
