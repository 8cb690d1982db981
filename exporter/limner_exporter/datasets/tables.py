"""A table of pictures and their labels."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from limner.spreadsheets import MISSING, from_cell
from limner_exporter.datasets.cells import PICTURE_ENDING, SEVERAL, Row, read_rows
from limner_exporter.datasets.columns import Column, interpret
from limner_exporter.datasets.dataset import Dataset, UnlabelledError
from limner_exporter.datasets.matching import Pictures, is_file
from limner_exporter.datasets.parts import Offer, role_of, rows_by_part, words
from limner_exporter.datasets.pixel_tables import holds_pixels, read_pixel_rows
from limner_exporter.errors import DataError

_SNIFFED_ROWS = 200
_PICTURE_TITLE = re.compile(r"\b(image|img|file|filename|fname|path|picture|photo)s?\b")
_ID_TITLE = re.compile(r"\b(id|name)\b")


class Table:
    """Raises UnlabelledError for a file that is no table of pictures and labels."""

    def __init__(self, path: Path, pictures: Pictures, label_column: str | None) -> None:
        self.path, self._pictures = path, pictures
        self.names: Sequence[str] = ()
        self._pixels: NDArray[Any] | None = None
        rest = read_rows(path)
        start = list(islice(rest, _SNIFFED_ROWS))
        files = [cell for _, cells in start for cell in cells[:50] if PICTURE_ENDING.search(cell)]
        if not files and any(holds_pixels(cells) for _, cells in start):
            header, body, self._pixels = read_pixel_rows(path, chain(start, rest))
            columns = _columns(header, body)
        else:
            has_paths = any("://" not in file for file in files)  # an id may stand beside a URL
            is_picture = PICTURE_ENDING.search if has_paths else pictures.has
            header, body, place = _split(path, [*start, *rest], is_picture)
            columns = _columns(header, body)
            self.names = columns.pop(place).cells
            columns = [column for column in columns if not _names_pictures(column)]
        self._lines = [line for line, _ in body]
        self._overlong = {line for line, cells in body if header and any(cells[len(header) :])}
        self.meanings = interpret(path, columns, label_column)
        are_guesses = any(column.title == "best_guess" for column in columns)  # of `classify --csv`
        self.is_sure = self.meanings.is_sure and not are_guesses
        if not any(self.meanings.labels):
            raise UnlabelledError(f"no row of {path} has a label")

    def __len__(self) -> int:
        return len(self._lines)

    def offers(self) -> list[Offer]:
        if (parts := self.meanings.parts) is None:
            return [Offer("", self.read)]
        rows = rows_by_part(["" if name in MISSING else name for name in parts])
        strays = [self._skipped(row, "it is in neither train nor test") for row in rows.pop("", [])]
        return [Offer(name, partial(self.read, name, own, strays)) for name, own in rows.items()]

    def read(
        self, part: str = "", rows: Sequence[int] | None = None, notes: Sequence[str] = ()
    ) -> Dataset:
        """All the rows, or those of one part."""
        labels, groups, notes = self.meanings.labels, self.meanings.groups, [*notes]
        rows = range(len(self)) if rows is None else rows
        if (several := next((row for row in rows if SEVERAL in labels[row]), None)) is not None:
            both = labels[several].replace(SEVERAL, " and ")
            cure = "give each picture one, or name a column with --label-column"
            raise DataError(f"{self._where(several)} has the labels {both}; {cure}")
        notes += [self._skipped(row, "it has no label") for row in rows if not labels[row]]
        if not (rows := [row for row in rows if labels[row]]):
            raise UnlabelledError(f"no row of the {part} part of {self.path} has a label")
        if self._pixels is None:
            paths = self._paths(part, rows)
            notes += [self._skipped(row, "no such picture") for row in rows if row not in paths]
            rows = list(paths)
        dataset = Dataset.from_labels(
            list(paths.values()) if self._pixels is None else self._pixels[rows],
            [labels[row] for row in rows],
            groups and [groups[row] for row in rows],
        )
        notes += self._doubts(rows)
        held = "pictures' names" if self._pixels is None else "pixels"
        layout = f"a table of {held} ({self.path.name}), labelled by {self.meanings.label_name}"
        return dataset.laid_out(layout).noting([*self.meanings.notes, *notes])

    def _paths(self, part: str, rows: Sequence[int]) -> dict[int, Path]:
        """A missing file keeps its row, and is reported with the other unreadable ones."""
        rows = [row for row in rows if self.names[row] not in MISSING]
        names = [from_cell(self.names[row]) for row in rows]
        role = role_of(part) or role_of(self.path.stem) or "train"
        found = self._pictures.find(names, [self.meanings.labels[row] for row in rows], role)
        if not any(found):
            raise UnlabelledError(
                f"none of the pictures of {self.path} is under {self._pictures.folder}; "
                "say where they are with --image-folder"
            )
        return {
            row: path or self._pictures.folder / name.replace("\\", "/")
            for row, name, path in zip(rows, names, found, strict=True)
            if PICTURE_ENDING.search(name) or (path and is_file(path))
        }

    def _doubts(self, rows: list[int]) -> Iterator[str]:
        firsts: dict[str, str] = {}
        for row in rows:
            label = self.meanings.labels[row]
            if self._lines[row] in self._overlong:
                yield f"Took {label} from {self._where(row)}: it has more cells than the header"
            if self.names and firsts.setdefault(self.names[row], label) != label:
                yield f"Took {label} from {self._where(row)}: an earlier row gives another label"

    def _where(self, row: int) -> str:
        unit = "record" if self.path.suffix.lower() == ".json" else "line"
        name = f" ({self.names[row]})" if self.names and self.names[row] else ""
        return f"{self.path}, {unit} {self._lines[row]}{name}"

    def _skipped(self, row: int, reason: str) -> str:
        return f"Skipped {self._where(row)}: {reason}"


def _split(
    path: Path, rows: list[Row], is_picture: Callable[[str], object]
) -> tuple[list[str] | None, list[Row], int]:
    """The header, the rows below it, and the place of the pictures' column."""
    sniffed = [cells for _, cells in rows[:_SNIFFED_ROWS]]
    cells = {(place, cell) for row in sniffed for place, cell in enumerate(row[:50])}
    counts = Counter(place for place, cell in cells if is_picture(cell))
    if not counts:
        raise UnlabelledError(
            f"{path} has no rows with a picture and a label, like a/b.png,cat; "
            "if it has ids of pictures that are elsewhere, give --image-folder"
        )
    places = sorted(place for place in counts if 2 * counts[place] > max(counts.values()))
    first = next(n for n, row in enumerate(sniffed) if any(map(is_picture, _at(row, places))))
    header_row = _header_row(sniffed[:first], len(sniffed[first]))
    header = None if header_row is None else sniffed[header_row]
    body = [
        row for row in rows[first if header_row is None else header_row + 1 :] if row[1] != header
    ]
    if header and all(len(row) == len(header) + 1 and row[-1] for _, row in body):
        header = ["", *header]  # R leaves the column of row names untitled

    def fitness(place: int) -> tuple[bool, bool, int]:
        title = words("".join(_at(header or [], [place])))
        is_titled = bool(_PICTURE_TITLE.search(title)) and "mask" not in title
        return is_titled, bool(_ID_TITLE.search(title)), counts[place]

    return header, body, max(places, key=fitness)


def _header_row(above: list[list[str]], width: int) -> int | None:
    """The last row above the first picture's, unless a higher one is plainly the header."""
    rows = [n for n, cells in enumerate(above) if sum(map(bool, cells)) >= min(2, width)]
    titled = [
        n
        for n in rows
        if any(words(cell) in ("id", "image", "file", "path", "label") for cell in above[n])
    ]
    return max(titled or rows, default=None)


def _at(cells: list[str], places: list[int]) -> list[str]:
    return [cells[place] for place in places if place < len(cells)]


def _columns(header: list[str] | None, body: list[Row]) -> list[Column]:
    rows = chain([header or []], (cells for _, cells in body))
    return [
        Column(number, title if header else None, cells)
        for number, (title, *cells) in enumerate(zip_longest(*rows, fillvalue=""), 1)
    ]


def _names_pictures(column: Column) -> bool:
    """As a second column may, of their masks or their addresses."""
    return all(
        PICTURE_ENDING.search(cell) for cell in column.cells[:_SNIFFED_ROWS] if cell
    ) and any(column.cells)
