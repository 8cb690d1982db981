"""Runs each fenced example of the docs, against a real server."""

import os
import re
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.support.environment import ROOT, module, program, require, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    f"{page.stem}-{number}": match.groups()
    for page in PAGES
    for number, match in enumerate(re.finditer(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.fixture
def clone(tmp_path, sample):
    """A folder with what the examples refer to."""
    for name in ("samples", "proto"):
        (tmp_path / name).symlink_to(ROOT / name)
    for part in ("train", "test"):
        for label in ("Bag", "Sneaker"):
            (folder := tmp_path / "pictures" / part / label).mkdir(parents=True)
            for number, image in enumerate(
                sample[f"{part}_images"][sample[f"{part}_labels"] == label][:15]
            ):
                Image.fromarray(image).save(folder / f"{number}.png")
    return tmp_path


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, server, clone):
    language, code = EXAMPLES[name]
    code = code.replace("localhost:50051", server.target).replace("./run ", "limner ")
    code = code.replace("localhost:8000", str(server.http_address))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": clone, "env": os.environ | {"PATH": path}}
    if "tritonclient" in code:
        module("tritonclient")
    for needed in re.findall(r"\b(?:grp)?curl\b", code):
        program(needed)
    if language == "js":
        require(os.environ.get("NODE_PATH"), "NODE_PATH, with @grpc/grpc-js and @grpc/proto-loader")
        assert run(program("node"), "-e", code, **options).stdout == "Sneaker\n"
    elif language == "console":
        command, output = code.removeprefix("$ ").split("\n", 1)
        assert run("sh", "-ec", command, **options).stdout == output
    else:
        assert run(
            *{"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}[language], code, **options
        ).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or f"#-{anchor}\n" in linked.read_text().lower().replace(" ", "-"), anchor
