import os
import re
import sys

import pytest

from limner import Client
from tests.support.environment import ROOT, SNEAKER, program, require, run
from tests.support.servers import Server


def test_generated_files_are_not_stale(tmp_path):
    run(sys.executable, ROOT / "scripts/generate.py", tmp_path)
    generated = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(generated) == 5
    stale = [
        path for path in generated if (tmp_path / path).read_bytes() != (ROOT / path).read_bytes()
    ]
    assert not stale, "run scripts/generate.py"


def test_the_images_hold_the_locked_versions_and_one_onnxruntime():
    locked, cpu, gpu = (
        set(re.findall(r"^\S+==\S+", (ROOT / name).read_text(), re.MULTILINE))
        for name in ("requirements.lock", "deploy/cpu.lock", "deploy/gpu.lock")
    )
    assert cpu < locked, "run scripts/lock.sh"
    (runtime,) = cpu - gpu
    assert runtime.replace("onnxruntime", "onnxruntime-gpu") in gpu


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_serves_and_classifies(tmp_path, source):
    require(os.environ.get("REQUIRE_ALL_TESTS"), "REQUIRE_ALL_TESTS=1, as it downloads packages")
    uv, package = program("uv"), f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(uv, "venv", "--python", sys.executable, tmp_path / "venv")
    run(uv, "pip", "install", "--python", tmp_path / "venv", package)
    command = tmp_path / "venv/bin/limner"
    with Server(command=[command]) as server, Client(server.target) as client:
        assert client.classify(SNEAKER).label == "Sneaker"
    run(
        command,
        "evaluate",
        "fashion",
        ROOT / "tests/data/fashion-sample.npz",
        "--report=r.html",
        cwd=tmp_path,
    )
    assert "Sneaker" in run(command, "classify", SNEAKER, cwd=tmp_path).stdout
