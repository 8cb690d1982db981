"""Every file that limner writes for a user: checked before the work, and written whole."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from limner.errors import InvalidInputError

Kind = Literal["model", "page", "picture"]
FilePath = str | os.PathLike[str]

_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "model": (".onnx",),
    "page": (".html", ".htm"),
    "picture": (".png", ".jpg", ".jpeg", ".webp", ".svg", ".pdf"),
}
_OPENINGS: dict[Kind, bytes] = {
    "model": rb"\x08[\x01-\x20]",  # ONNX starts with its IR version
    "page": rb"(?i)\s*<(!doctype )?html",
    "picture": rb"\x89PNG|\xff\xd8\xff",
}


def check_output(output: FilePath, kind: Kind, inputs: Iterable[object] = ()) -> Path:
    """Fails now if `output` cannot be written, or would replace a file of another kind or one of
    the command's `inputs`, among which anything that is not a file's path is ignored."""
    path = Path(output)
    with _naming(output):
        if path.is_dir() or os.fspath(output).endswith(("/", os.sep)):
            raise _refusal(output, "it is a folder; name a file")
        if kind == "picture" and path.suffix.lower() not in _SUFFIXES[kind]:
            raise _refusal(output, f"end its name in one of {' '.join(_SUFFIXES[kind])}")
        if path.is_file():
            _check_replaceable(output, kind, inputs)
        if not _is_stream(path):
            with _temporary_beside(path) as temporary:
                temporary.touch(exist_ok=False)
    return path


def write_output(output: FilePath, data: bytes) -> None:
    """Readers see the old file or the whole new one, even if this process dies."""
    path = Path(output)
    with _naming(output):
        if _is_stream(path):
            path.write_bytes(data)
            return
        with _temporary_beside(path) as temporary:
            with temporary.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, temporary)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path.resolve())  # through a symlink, not over it


def _check_replaceable(output: FilePath, kind: Kind, inputs: Iterable[object]) -> None:
    path = Path(output)
    paths = [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]
    if any(source.exists() and source.samefile(path) for source in paths):
        raise _refusal(output, "it is also an input; choose another output")
    if not os.access(path, os.W_OK):
        raise _refusal(output, "it is read-only")
    if path.stat().st_size and _kind_of(path.resolve()) != kind:
        raise _refusal(output, f"it exists and is not a {kind}; choose another output")


def _kind_of(path: Path) -> Kind | None:
    """By what it holds or else by its name, so that a damaged model can be replaced."""
    with path.open("rb") as file:
        opening = file.read(64)
    kinds = [kind for kind, pattern in _OPENINGS.items() if re.match(pattern, opening)]
    kinds += [kind for kind, suffixes in _SUFFIXES.items() if path.suffix.lower() in suffixes]
    return kinds[0] if kinds else None


def _is_stream(path: Path) -> bool:
    """A pipe, or a device such as /dev/stdout, which must never be replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def _temporary_beside(path: Path) -> Iterator[Path]:
    temporary = path.resolve().with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _naming(output: FilePath) -> Iterator[None]:
    """The system's errors name the temporary file, which means nothing to the user."""
    try:
        yield
    except FileNotFoundError:
        raise _refusal(output, "its folder is missing") from None
    except OSError as error:
        raise _refusal(output, str(error.strerror or error).lower()) from None


def _refusal(output: FilePath, problem: str) -> InvalidInputError:
    return InvalidInputError(f"cannot write {os.fspath(output)}: {problem}")
