"""What a folder holds: folders of pictures, tables that label pictures, and loose files."""

import re
from collections import Counter
from functools import cached_property
from pathlib import Path

from limner.images.listing import visible_entries, walk
from limner_exporter.datasets.cells import PICTURE_ENDING, TABLE_SUFFIXES, is_number
from limner_exporter.datasets.dataset import UnlabelledError
from limner_exporter.datasets.matching import Pictures
from limner_exporter.datasets.tables import Table
from limner_exporter.errors import DataError

_NOT_PICTURES = (*TABLE_SUFFIXES, ".xml", ".yaml", ".yml", ".md", ".xmp", ".aae")
_NOT_LABELS = re.compile(r"submission|predict|readme|licen[cs]e|requirements", re.I)
_TABLE_FOLDER = re.compile(r"annotations?|meta(data)?|splits?|lists?|csv", re.I)
_FEW_ROWS = 5  # whose labels may all differ, or all agree, by chance
_MOST_TABLES = 20  # of one suffix; more are records of single pictures


class Contents:
    """Nothing below the folder is listed or parsed until it is asked for."""

    def __init__(self, path: Path, label_column: str | None, image_folder: Path | None) -> None:
        self.path, self.name = path, path.name
        self._label_column, self._image_folder = label_column, image_folder

    @cached_property
    def files(self) -> list[Path]:
        return [
            self.path / entry.name for entry in visible_entries(self.path) if not entry.is_dir()
        ]

    @cached_property
    def subfolders(self) -> list[Path]:
        return [self.path / entry.name for entry in visible_entries(self.path) if entry.is_dir()]

    @cached_property
    def folders(self) -> list["Contents"]:
        """The subfolders that have a picture, at any depth."""
        return [
            Contents(folder, self._label_column, self._image_folder)
            for folder in self.subfolders
            if any(map(may_be_picture, walk(folder, (self.path.resolve(),))))
        ]

    @property
    def tables(self) -> list[Table]:
        return [table for table in self._tried.values() if isinstance(table, Table)]

    @property
    def failures(self) -> dict[Path, DataError]:
        """Why each other file that might have been a table of labels is none."""
        return {file: error for file, error in self._tried.items() if isinstance(error, DataError)}

    def raise_any_fault(self) -> None:
        """A table that is damaged or ambiguous says more than that there are no labels."""
        for error in self.failures.values():
            if not isinstance(error, UnlabelledError):
                raise error

    @cached_property
    def gives_labels(self) -> bool:
        """By a table or by class folders, perhaps inside the wrapper that an archive leaves."""
        if self.tables or len(self.folders) > 1:
            return True
        return len(self.folders) == 1 and self.folders[0].gives_labels

    @cached_property
    def _tried(self) -> dict[Path, Table | DataError]:
        tried: dict[Path, Table | DataError] = {}
        pictures = Pictures(self._image_folder or self.path)
        aside = filter(is_for_tables, self.subfolders)
        for file in _table_files([*self.files, *(file for sub in aside for file in walk(sub))]):
            try:
                tried[file] = _checked(Table(file, pictures, self._label_column))
            except DataError as error:
                tried[file] = error
        return tried


def may_be_picture(file: Path) -> bool:
    """A file of no known ending is tried, and named if it cannot be read."""
    return not file.name.lower().endswith(_NOT_PICTURES)


def top_folder(image: object, root: Path) -> str:
    """The name of the folder in `root` under which an image's file lies, if any."""
    steps = image.parts[len(root.parts) :] if isinstance(image, Path) else ()
    return steps[0] if len(steps) > 1 else ""


def is_for_tables(folder: Path) -> bool:
    """As annotations/ is, beside images/."""
    return bool(_TABLE_FOLDER.fullmatch(folder.name)) and not any(map(may_be_picture, walk(folder)))


def _checked(table: Table) -> Table:
    """A table that the user did not name may only caption the pictures, or await their labels."""
    labels, count = table.meanings.labels, len(set(table.meanings.labels))
    if len(labels) > _FEW_ROWS and count == len(labels) and not table.meanings.is_titled:
        raise UnlabelledError(f"no two rows of {table.path} have one label")
    if len(labels) > _FEW_ROWS and count == 1 and is_number(labels[0]):
        raise UnlabelledError(f"every row of {table.path} has the label {labels[0]}")
    return table


def _table_files(files: list[Path]) -> list[Path]:
    tables = [file for file in files if file.name.lower().endswith(TABLE_SUFFIXES)]
    counts = Counter(table.suffix for table in tables)
    pictures = {
        PICTURE_ENDING.sub("", file.name) for file in files if tables and may_be_picture(file)
    }
    return [
        table
        for table in tables
        if counts[table.suffix] <= _MOST_TABLES
        and not _NOT_LABELS.search(table.name)
        and not (
            table.suffix in (".json", ".txt") and PICTURE_ENDING.sub("", table.stem) in pictures
        )
    ]
