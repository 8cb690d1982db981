"""What the tests need of the machine. `.ci/run` installs it all, and turns skips into failures."""

import importlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from limner_exporter.datasets import fashion_mnist, read_dataset

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests/data/fashion-sample.npz"
SNEAKER = ROOT / "service/limner/samples/sneaker.png"
LIMNER = [sys.executable, "-m", "limner"]


def require(is_there, what):
    if not is_there:
        stop = pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip
        stop(f"needs {what}")


def program(name):
    require(shutil.which(name), f"the program {name}")
    return shutil.which(name)


def module(name):
    require(importlib.util.find_spec(name.partition(".")[0]), f"the Python package {name}")
    return importlib.import_module(name)


def full_fashion(part):
    require(fashion_mnist.DEBIAN_FOLDER.exists(), "Debian's dataset-fashion-mnist")
    return read_dataset("fashion-mnist", part)


def run(*command, check=True, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert not (check and done.returncode), done.stdout[-3000:] + done.stderr[-3000:]
    return done


def limner(*arguments, **options):
    return run(*LIMNER, *arguments, **options)


def refusal(*arguments, **options):
    """The one line with which a command fails."""
    done = limner(*arguments, check=False, timeout=60, **options)
    assert done.returncode
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("limner: "), done.stderr
    return done.stderr.splitlines()[-1]
