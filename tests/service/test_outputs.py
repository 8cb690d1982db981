import os
import re
import stat

import pytest

from limner.errors import InvalidInputError
from limner.outputs import check_output, write_output

MODEL, PAGE, PICTURE = b"\x08\x0a\x12\x06limner", b"<!DOCTYPE html>", b"\x89PNG\r\n"


@pytest.mark.parametrize(
    ("name", "old", "kind", "is_replaced"),
    [
        ("m.onnx", MODEL, "page", False),
        ("m.html", MODEL, "page", False),
        ("m.png", MODEL, "picture", False),
        ("a.png", PICTURE, "model", False),
        ("labels.csv", b"a.png,cat", "page", False),
        ("m.onnx", b"damaged", "model", True),
        ("m.bin", MODEL, "model", True),
        ("report", PAGE, "page", True),
        ("made by mktemp", b"", "page", True),
        ("why.PNG", PICTURE, "picture", True),
    ],
)
def test_only_a_file_of_the_same_kind_is_replaced(tmp_path, name, old, kind, is_replaced):
    (path := tmp_path / name).write_bytes(old)
    if is_replaced:
        assert check_output(path, kind) == path
    else:
        with pytest.raises(InvalidInputError, match=f"{name}: it exists and is not a {kind}"):
            check_output(path, kind)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, old)]


@pytest.mark.parametrize(
    ("output", "problem"),
    [
        ("no/why.png", "its folder is missing"),
        ("a.png/why.png", "not a directory"),
        (".", "it is a folder"),
        ("new/", "it is a folder"),
        ("why.doc", "end its name"),
        ("x" * 300 + ".png", "file name too long"),
        ("link.png", "it is also an input"),
    ],
    ids=range(7),
)
def test_a_refusal_names_the_path_as_it_was_typed(tmp_path, monkeypatch, output, problem):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.png").write_bytes(PICTURE)
    (tmp_path / "link.png").symlink_to("a.png")
    with pytest.raises(InvalidInputError, match=re.escape(f"cannot write {output}: {problem}")):
        check_output(output, "picture", ["fashion", None, "a.png"])


def test_a_write_keeps_links_and_permissions_and_is_all_or_nothing(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(b"old")
    path.chmod(0o600)
    (link := tmp_path / "link.onnx").symlink_to(path)
    with pytest.raises(TypeError):
        write_output(link, "not bytes")
    assert path.read_bytes() == b"old"
    write_output(link, b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, path]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_output(check_output(path, "page"), PAGE)
        assert (reader.read(), path.is_fifo()) == (PAGE, True)
