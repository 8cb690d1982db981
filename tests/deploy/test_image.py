"""Builds and runs the CPU image with buildah, which needs no engine, on the base in BASE_IMAGE."""

import json
import os
import re
import shutil
import signal
import ssl
from pathlib import Path

import numpy as np
import pytest

from limner import Client
from limner.model.file import model_path
from tests.support.environment import ROOT, SNEAKER, program, require, run
from tests.support.servers import Server, children, eventually, free_port, http_get

CHROOT = "--isolation=chroot"


@pytest.fixture(scope="module")
def container():
    buildah, base = program("buildah"), os.environ.get("BASE_IMAGE")
    require(base, "BASE_IMAGE, a local image with Python")
    secret = f"--secret=id=ca,src={ssl.get_default_verify_paths().cafile}"
    flags = CHROOT, "--format=docker", "--network=host", "--pull-never", f"--build-arg=BASE={base}"
    run(
        buildah,
        "build",
        *flags,
        secret,
        "-f",
        "deploy/Dockerfile",
        "-t",
        "limner-test",
        ".",
        cwd=ROOT,
    )
    name = run(buildah, "from", "--pull-never", "limner-test").stdout.strip()
    yield name
    run(buildah, "rm", name)
    run(buildah, "rmi", "limner-test")


def test_the_image_serves_a_mounted_model_as_non_root_and_is_healthy(container, tmp_path):
    config = json.loads(run("buildah", "inspect", container).stdout)["Docker"]["config"]
    settings = {"HOST": "127.0.0.1", "PORT": 0, "METRICS_PORT": free_port(), "MODELS": "/models"}
    settings |= {"HTTP_PORT": free_port(), "KEEP_DECLINED": "/declined"}
    inside = ["buildah", "run", CHROOT, f"--volume={tmp_path}:/models:ro"]
    inside += [*(f"--env=LIMNER_{name}={value}" for name, value in settings.items()), container]
    health_check = [*inside, *config["Healthcheck"]["Test"][1:]]
    shutil.copy(model_path("fashion"), tmp_path / "mine.onnx")
    tmp_path.chmod(0o755)

    assert "not ready" in run(*health_check, check=False).stderr
    with (
        Server(command=[*inside, *config["Entrypoint"]]) as server,
        Client(server.target) as client,
    ):
        pid = server.logs()[0]["pid"]
        try:
            run(*health_check)
            assert client.classify(SNEAKER, model="mine").label == "Sneaker"
            assert client.explain(SNEAKER).prediction.label == "Sneaker"
            assert client.classify(next((ROOT / "tests/data").glob("*.heic"))).best_guess
            assert '"mine"' in http_get(f"http://{server.http_address}/v1/models")[1]
            assert client.classify(np.zeros((28, 28), np.uint8)).outcome == "unfamiliar"
            eventually(lambda: server.metric("declined_pictures_total", result="kept"))
            assert {
                Path(f"/proc/{process}").stat().st_uid for process in [pid, *children(pid)]
            } == {10001}
        finally:
            os.kill(pid, signal.SIGTERM)
        assert server.process.wait(30) == 0


def test_the_image_holds_no_gpl_encoder_and_no_exporters_library(container):
    files = run("buildah", "run", CHROOT, container, "find", "/opt/limner").stdout
    assert "libde265" in files
    assert not re.findall(r"libx26[45]|/(?:sklearn|matplotlib|huggingface_hub)/", files)
