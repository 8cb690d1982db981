"""Finds the pictures that a table names, by a path from anywhere or by a bare id."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from os.path import relpath
from pathlib import Path
from urllib.parse import unquote

from limner.images.listing import files_under
from limner_exporter.datasets.cells import PICTURE_ENDING
from limner_exporter.datasets.parts import Role, role_of
from limner_exporter.errors import DataError

_TRIED = 32  # names, to tell where a table's paths start
_MOST_NAMESAKES = 16
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # which Label Studio gives each file


class Pictures:
    """The pictures under a folder. It is listed only if a table's paths lead nowhere."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, name: str) -> bool:
        return bool(name) and bool(self._named("", _steps(name)[-1]))

    def find(self, names: Sequence[str], labels: Sequence[str], role: Role) -> list[Path | None]:
        """Of namesakes, takes the one in the label's folder, and then that in the part's."""
        steps = list(map(_steps, names))
        if paths := self._by_path(names, steps):
            return paths
        homes: dict[Path, dict[int, Path]] = defaultdict(dict)
        for row, (own, label) in enumerate(zip(steps, labels, strict=True)):
            for home, path in self._matches(own, label):
                if homes[home].setdefault(row, path) != path:
                    raise _ambiguous(names[row], homes[home][row], path)
        return self._from_best_homes(homes, names, role)

    def _by_path(self, names: Sequence[str], steps: list[list[str]]) -> list[Path | None] | None:
        """As they are written; or less the folders that they began with on another machine."""
        tried = range(0, len(names), max(1, len(names) // _TRIED))
        for dropped in range(max((len(steps[row]) for row in tried), default=0)):
            bases = [self.folder] if dropped else [self.folder, Path(), self.folder / ".."]
            tails = ["/".join(own[dropped:]) for own in steps] if dropped else _slashed(names)
            for base in bases:
                if 2 * sum(is_file(base / tails[row]) for row in tried) > len(tried):
                    return _respelt([base / tail for tail in tails])
        return None

    def _matches(self, steps: list[str], label: str) -> list[tuple[Path, Path]]:
        """Each picture that a name may mean, with the folder from which the name leads to it."""
        parent = _key(steps[-2]) if len(steps) > 1 else ""
        for folder in (parent, _key(label)):
            if folder and (paths := self._named(folder, steps[-1])):
                return [(path.parent.parent, path) for path in paths]
        if parent in self._folder_names:
            return []  # its own folder lacks it, so a namesake is another picture
        paths = self._named("", steps[-1])
        if len(paths) > _MOST_NAMESAKES:
            raise _ambiguous(steps[-1], *paths[:2])
        return [(path.parent, path) for path in paths]

    def _from_best_homes(
        self, homes: dict[Path, dict[int, Path]], names: Sequence[str], role: Role
    ) -> list[Path | None]:
        """Folders may share the rows among them. Of two that offer the same rows, one is wrong."""
        ranks = {
            home: (role in map(role_of, Path(relpath(home, self.folder)).parts), len(rows))
            for home, rows in homes.items()
        }
        chosen: dict[int, Path] = {}  # each row's home
        for home in sorted(homes, key=ranks.__getitem__, reverse=True):
            taken = [row for row in homes[home] if row in chosen]
            for row in taken:
                if ranks[chosen[row]][0] == ranks[home][0]:
                    raise _ambiguous(names[row], homes[chosen[row]][row], homes[home][row])
            if not taken:
                chosen |= dict.fromkeys(homes[home], home)
        return [homes[chosen[row]][row] if row in chosen else None for row in range(len(names))]

    def _named(self, folder: str, name: str) -> list[Path]:
        for spelling in (name, unquote(name), _UPLOAD_PREFIX.sub("", unquote(name))):
            if paths := self._index.get((folder, _key(spelling))):
                exact = (path for path in paths if spelling in (path.name, path.stem))
                return paths if len(paths) > _MOST_NAMESAKES else list(exact) or paths
        return []

    @cached_property
    def _index(self) -> dict[tuple[str, str], list[Path]]:
        """By the name of a picture's folder, or by "", and its own."""
        index = defaultdict(list)
        for path in files_under(self.folder):
            if PICTURE_ENDING.search(path.name):
                index["", key := _key(path.name)].append(path)
                if len(path.parts) > len(self.folder.parts) + 1:
                    index[_key(path.parts[-2]), key].append(path)
        return index

    @cached_property
    def _folder_names(self) -> set[str]:
        return {folder for folder, _ in self._index if folder}


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a cell may be too long for a name
        return False


def _listed(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (OSError, ValueError):
        return []


def _slashed(names: Sequence[str]) -> list[str]:
    return [name.replace("\\", "/") for name in names]


def _steps(name: str) -> list[str]:
    return re.split(r"[/\\]+(?:\?d=)?", name)


def _key(name: str) -> str:
    """Less what other systems and spreadsheets change: the ending, case, accents' form, zeros."""
    stem = unicodedata.normalize("NFC", PICTURE_ENDING.sub("", name)).casefold()
    return stem.removesuffix(".0").lstrip("0") or "0" if stem[:1].isdecimal() else stem


def _respelt(paths: list[Path]) -> list[Path | None]:
    """A name that is missing may be in its folder under another spelling."""
    missing, listed = {path for path in paths if not is_file(path)}, set(paths)
    spare = {
        (folder, _key(file.name)): file
        for folder in {path.parent for path in missing}
        for file in _listed(folder)
        if PICTURE_ENDING.search(file.name) and file not in listed
    }
    return [spare.get((p.parent, _key(p.name)), p) if p in missing else p for p in paths]


def _ambiguous(name: str, one: Path, other: Path) -> DataError:
    cure = "give its whole name" if one.parent == other.parent else "choose with --image-folder"
    return DataError(f"the picture {name} may be {one} or {other}; {cure}")
