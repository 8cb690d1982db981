"""Lists the files of a folder of pictures, less what operating systems leave there."""

import os
from collections.abc import Iterator
from pathlib import Path

_LITTER = {"thumbs.db", "desktop.ini", "ehthumbs.db", "__macosx", "@eadir", "icon\r"}


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [e for e in entries if not e.name.startswith(".") and e.name.lower() not in _LITTER]
    return sorted(kept, key=lambda entry: entry.name)


def files_under(folder: Path) -> list[Path]:
    return list(walk(folder))


def walk(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file at any depth, in name order. Follows symlinks, but not round a loop."""
    if (real := folder.resolve()) in ancestors:
        return
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from walk(folder / entry.name, (*ancestors, real))
        elif entry.is_file() or entry.is_symlink():  # a broken link is reported when it is read
            yield folder / entry.name
