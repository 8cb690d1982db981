"""The rows of a table's file: delimited text, a list with spaces, or JSON records."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from limner_exporter.errors import DataError

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_JSON_SUFFIXES)
SEVERAL = "\x1f"  # joins the values of a JSON list in one cell

_ENDING = r"\.(?:png|jpe?g|jpe|jfif|webp|avif|hei[cf]|hif|tiff?|bmp|gif|p[bgpn]m|npy)"
PICTURE_ENDING = re.compile(rf"(?<=.){_ENDING}$", re.I)
_PICTURE_FIRST = re.compile(rf'([^"]+?{_ENDING})\s+([^"]*)', re.I)
_SNIFFED_LINES = 200
_PARTS = ("train", "test", "val", "valid")
_GUESSES = ("predictions", "drafts")  # Label Studio keeps these beside the labels

Row = tuple[int, list[str]]  # a line's number, and its cells


def read_rows(path: Path) -> Iterator[Row]:
    """Those that are not blank, with no space round a cell."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            if path.suffix.lower() in _JSON_SUFFIXES:
                yield from _json_rows(path, file.read())
                return
            start = list(islice(file, _SNIFFED_LINES))
            splitters: list[Callable[[Iterable[str]], Iterator[Row]]] = [
                *(partial(_delimited, path, delimiter) for delimiter in ",;\t|"),
                partial(_spaced, path),
            ]
            yield from max(splitters, key=lambda split: _fit(split(start)))(chain(start, file))
    except UnicodeDecodeError:
        raise DataError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell))


def _fit(rows: Iterable[Row]) -> tuple[int, int]:
    """How many rows have a picture's name and more, and how many are of one width."""
    try:
        split = [cells for _, cells in rows if len(cells) > 1]
    except DataError:
        return 0, 0
    named = sum(any(map(PICTURE_ENDING.search, cells[:50])) for cells in split)
    return named, max(Counter(map(len, split)).values(), default=0)


def _delimited(path: Path, delimiter: str, lines: Iterable[str]) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := list(map(str.strip, cells))):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: {error}") from None


def _spaced(path: Path, lines: Iterable[str]) -> Iterator[Row]:
    """Nothing is quoted in a list of paths and labels, though either may hold spaces."""
    width = 2
    for line, cells in _delimited(path, " ", (" ".join(text.split()) for text in lines)):
        match = _PICTURE_FIRST.fullmatch(" ".join(cells))
        if not any(map(PICTURE_ENDING.search, cells)):
            width = len(cells)  # a header
        elif match and len(cells) > width and not cells[0].isdecimal():
            rest = match[2].split()
            part = [rest.pop()] if len(rest) > 1 and rest[-1].lower() in _PARTS else []
            is_one_label = width <= 2 and not all(map(is_number, rest))
            cells = [match[1], *([" ".join(rest)] if is_one_label else rest), *part]
        yield line, cells


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    is_one_document = path.suffix.lower() == ".json" and not re.match(r"\s*\{.*\}\s*\n\s*\{", text)
    records: list[tuple[int, object]] = []
    for line, document in enumerate([text] if is_one_document else text.split("\n"), 1):
        try:
            records += [(line, json.loads(document))] if document.strip() else []
        except (ValueError, RecursionError) as error:
            where = path if is_one_document else f"{path}, line {line}"
            raise DataError(f"{where} is not JSON: {error}") from None
    if is_one_document and records:
        whole = records[0][1]
        if isinstance(whole, dict):
            whole = [{"file": file, "label": label} for file, label in whole.items()]
        records = list(enumerate(whole, 1)) if isinstance(whole, list) else []
    leaves = [(line, _leaves(record, "", {})) for line, record in records]
    titles = list(dict.fromkeys(title for _, record in leaves for title in record))
    yield 0, titles
    for line, record in leaves:
        yield line, [SEVERAL.join(record.get(title, ())) for title in titles]


def _leaves(
    value: object, key: str, found: dict[str, dict[str, None]]
) -> dict[str, dict[str, None]]:
    """The distinct values under each key, however deep it lies."""
    if isinstance(value, dict):
        for inner, child in value.items():
            if inner not in _GUESSES:
                _leaves(child, inner, found)
    elif isinstance(value, list):
        for child in value:
            _leaves(child, key, found)
    else:
        found.setdefault(key, {}).update({} if value is None else {str(value).strip(): None})
    return found
