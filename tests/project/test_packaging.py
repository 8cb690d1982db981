import os
import re
import sys
import tomllib
import zipfile
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from limner import Client
from tests.support.environment import ROOT, SNEAKER, program, require, run
from tests.support.servers import Server

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def pins(name):
    return dict(re.findall(r"^(\S+)==(\S+)", (ROOT / name).read_text(), re.MULTILINE))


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


def test_the_minimum_lock_holds_each_declared_floor():
    declared = map(
        Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["tracing"]
    )
    lowest = pins("minimum.lock")
    for requirement in declared:
        (floor,) = requirement.specifier
        assert Version(lowest[canonicalize_name(requirement.name)]) == Version(floor.version), (
            f"run scripts/lock.sh, or raise {requirement}"
        )


@pytest.mark.parametrize("name", pins("deploy/cpu.lock"))
def test_a_package_of_the_images_declares_no_gpl(name):
    """LGPL is allowed: libheif and libde265 are linked dynamically."""
    require(any(metadata.distributions(name=name)), f"the Python package {name}")
    about = metadata.metadata(name)
    terms = [about.get(key, "")[:200] for key in ("License", "License-Expression")]
    terms += [line for line in about.get_all("Classifier", []) if line.startswith("License")]
    assert not re.search(r"\bA?GPL", " ".join(terms))
    assert not [file for file in metadata.files(name) if re.match(r"libx26[45]", file.name)]


@pytest.fixture(scope="module")
def uv():
    require(os.environ.get("REQUIRE_ALL_TESTS"), "REQUIRE_ALL_TESTS=1, as it downloads packages")
    return program("uv")


@pytest.fixture(scope="module")
def wheel(uv, tmp_path_factory):
    """Built from the sdist, as `uv build` and `python -m build` do it."""
    folder = tmp_path_factory.mktemp("dist")
    run(uv, "build", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_both_packages(wheel):
    tracked = run("git", "ls-files", "service", "exporter", cwd=ROOT).stdout.splitlines()
    assert {path.partition("/")[2] for path in tracked} <= set(zipfile.ZipFile(wheel).namelist())


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_serves_and_classifies(uv, wheel, tmp_path, source):
    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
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
