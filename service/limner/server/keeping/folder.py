"""The folder of declined pictures, which any number of processes may share.

    FOLDER/.limner-kept                  the lock, and the room that the pictures take
    FOLDER/MODEL/OUTCOME/DIGEST.jpg      a picture, named by its content
    FOLDER/MODEL/OUTCOME/DIGEST.json     its record

The count is raised before each write and never lowered by guesswork, so it can only be too high.
When it reaches the limit the files are counted afresh, which also notices those taken away.
"""

import hashlib
import io
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from limner.server.errors import StartError

if sys.platform != "win32":
    import fcntl

OUTCOMES = ("unsure", "unfamiliar")

_LEDGER, _UNFINISHED = ".limner-kept", ".limner-unfinished"
_OUR_NAME = re.compile(r"([0-9a-f]{32})\.\w+")
_BLOCK = 4096  # a file takes whole blocks of a disk, however small it is
_SHARE_FOR_FILES = 0.95  # the rest is for the folders themselves
_SHARE_LEFT = 0.9  # of the limit, after making room: counting afresh is then rare

_private = partial(os.open, mode=0o600)


class Record(msgspec.Struct):
    file: str
    model: str
    model_version: str
    outcome: str
    best_guess: str
    confidence: float
    strangeness: float
    sign: str
    kept_at: datetime


class _Entry(NamedTuple):
    written: int
    room: int
    record: str


def digest(picture: bytes) -> str:
    return hashlib.sha256(picture).hexdigest()[:32]


def prepare_folder(path: str) -> None:
    """Makes the folder, and checks that it can be written."""
    root = Path(path)
    try:
        with _ledger(root):
            pass
        # A folder that was made for this is made private. One with other uses keeps its mode.
        if all(child.name == _LEDGER for child in root.iterdir()):
            with suppress(PermissionError):  # a volume that belongs to another user
                root.chmod(0o700)
    except OSError as error:
        raise StartError(
            f"cannot keep pictures in {path}: {error.strerror}; "
            "give --keep-declined a folder that the server may write"
        ) from None


class Folder:
    def __init__(self, path: str, max_bytes: int) -> None:
        self._root, self._max_bytes = Path(path), int(_SHARE_FOR_FILES * max_bytes)

    def add(self, picture: bytes, record: Record) -> str:
        """Gives "kept", "duplicate", or "dropped" if it could never fit. Raises OSError."""
        home = self._root / record.model
        if _holds(home, record.file):
            return "duplicate"
        text = msgspec.json.format(msgspec.json.encode(record)) + b"\n"
        room = _room(len(picture)) + _room(len(text))
        if room > self._max_bytes:
            return "dropped"
        with _ledger(self._root) as ledger:
            if _holds(home, record.file):  # another worker was first
                return "duplicate"
            count = ledger.read(20).strip()
            used = int(count) if count.isdigit() else self._shrink(self._max_bytes)
            if used + room > self._max_bytes:
                used = self._shrink(int(_SHARE_LEFT * self._max_bytes) - room)
            ledger.seek(0)
            ledger.write(b"%20d" % (used + room))
            path = home / record.outcome / record.file
            for folder in (home, path.parent):
                folder.mkdir(0o700, exist_ok=True)
            self._write({path.with_suffix(".json"): text, path: picture})
        return "kept"

    def _write(self, files: dict[Path, bytes]) -> None:
        """Each file appears whole, and all do or none."""
        unfinished, written = self._root / _UNFINISHED, []
        try:
            for path, content in files.items():
                unfinished.unlink(missing_ok=True)
                with open(unfinished, "xb", opener=_private) as file:
                    file.write(content)
                written.append(unfinished.replace(path))
        except OSError:
            for path in (unfinished, *written):
                path.unlink(missing_ok=True)
            raise

    def _shrink(self, goal: int) -> int:
        """Removes the oldest pictures until `goal` bytes are left. Gives the room still taken."""
        homes = [home for home in self._root.iterdir() if not home.is_symlink()]
        folders = [home / outcome for home in homes for outcome in OUTCOMES]
        entries = sorted(entry for folder in folders for entry in _entries(folder))
        used = sum(entry.room for entry in entries)
        for entry in entries:
            if used <= goal:
                break
            _remove_if_ours(Path(entry.record))
            used -= entry.room
        return used


@contextmanager
def _ledger(root: Path) -> Iterator[io.FileIO]:
    """Locked, until the block ends or the process dies. Windows runs one worker, and needs none."""
    root.mkdir(0o700, parents=True, exist_ok=True)
    with io.FileIO(_private(root / _LEDGER, os.O_RDWR | os.O_CREAT), "r+") as ledger:
        if sys.platform != "win32":
            fcntl.flock(ledger, fcntl.LOCK_EX)
        yield ledger


def _holds(home: Path, name: str) -> bool:
    return any((home / outcome / name).exists() for outcome in OUTCOMES)


def _room(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _entries(folder: Path) -> list[_Entry]:
    """What looks like ours: each record, with the room that it and its picture take."""
    rooms: dict[str, int] = defaultdict(int)
    records = []
    if folder.is_symlink():
        return []
    with (
        suppress(FileNotFoundError, NotADirectoryError, PermissionError),
        os.scandir(folder) as files,
    ):
        for file in files:
            if name := _OUR_NAME.fullmatch(file.name):
                with suppress(FileNotFoundError):
                    status = file.stat(follow_symlinks=False)
                    rooms[name[1]] += _room(status.st_size)
                    if file.name.endswith(".json"):
                        records.append((status.st_mtime_ns, name[1], file.path))
    return [_Entry(written, rooms[stem], path) for written, stem, path in records]


def _remove_if_ours(path: Path) -> None:
    """A record is ours if it describes the place where it lies, and its picture if its bytes are
    those that gave it its name. So a user's copies and edits stay."""
    with suppress(FileNotFoundError, IsADirectoryError, ValueError, msgspec.DecodeError):
        record = msgspec.json.decode(path.read_bytes(), type=Record)
        picture = path.with_name(record.file)
        if (record.model, record.outcome, picture.stem) != (*path.parts[-3:-1], path.stem):
            return
        with suppress(FileNotFoundError):
            if digest(picture.read_bytes()) == path.stem:
                picture.unlink()
        path.unlink()
