"""A CSV of paths and labels, as spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from limner_exporter.datasets.dataset import Dataset, Part, names_of_part
from limner_exporter.errors import DataError
from limner_exporter.progress import log

_IMAGE_NAME = re.compile(r".\.(png|jpe?g|jfif|webp|avif|hei[cf]|tiff?|bmp|gif|p[bgpn]m)$", re.I)
_LABEL_TITLES = ("label", "labels", "class", "class name", "category", "target")
_PART_TITLES = ("split", "part", "set", "subset")

Rows = dict[int, dict[int, str]]  # the filled cells, by line number and then column


def read_table(path: Path, part: Part) -> Dataset:
    rows = max((_rows(path, delimiter) for delimiter in ",;\t|"), key=_image_cells)
    if not _image_cells(rows):
        raise DataError(f"{path} has no rows with an image's path and a label, like a/b.png,cat")
    path_column = _image_columns(rows).most_common(1)[0][0]
    first = min(line for line, row in rows.items() if _IMAGE_NAME.search(row.get(path_column, "")))
    above = [row for line, row in rows.items() if line < first and len(row) > 1]
    header = above[-1] if above else {}
    body = {line: row for line, row in rows.items() if line >= first and row != header}
    part_column = _titled(header, _PART_TITLES)
    label_column = _label_column(path, header, body, {path_column, part_column})
    if part_column is not None:
        body = _rows_of_part(path, body, part_column, part)

    paths, labels = [], []
    for line, row in body.items():
        if path_column in row and label_column in row:
            paths.append(path.parent / row[path_column].replace("\\", "/"))
            labels.append(row[label_column])
        else:
            missing = "label" if path_column in row else "path"
            log.warning("Skipped %s, line %d: it has no %s", path, line, missing)
    return Dataset.from_labels(paths, labels)


def _rows(path: Path, delimiter: str) -> Rows:
    try:
        text = io.StringIO(path.read_text("utf-8-sig"))
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        rows = {}
        for cells in reader:
            if filled := {i: cell.strip() for i, cell in enumerate(cells) if cell.strip()}:
                rows[reader.line_num] = filled
    except UnicodeDecodeError:
        raise DataError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: {error}") from None
    return rows


def _image_columns(rows: Rows) -> Counter[int]:
    paired = (row for row in rows.values() if len(row) > 1)
    return Counter(i for row in paired for i, cell in row.items() if _IMAGE_NAME.search(cell))


def _image_cells(rows: Rows) -> int:
    return _image_columns(rows).total()


def _titled(header: dict[int, str], titles: tuple[str, ...]) -> int | None:
    columns = {title.lower().replace("_", " "): column for column, title in header.items()}
    return next((columns[title] for title in titles if title in columns), None)


def _label_column(path: Path, header: dict[int, str], body: Rows, taken: set[int | None]) -> int:
    if (column := _titled(header, _LABEL_TITLES)) is not None:
        return column
    others = {column for row in body.values() for column in row} - taken
    if len(others) != 1:
        raise DataError(f'cannot tell which column of {path} holds the labels; head it "label"')
    return others.pop()


def _rows_of_part(path: Path, body: Rows, column: int, part: Part) -> Rows:
    values = sorted({row.get(column, "") for row in body.values()})
    train, test = names_of_part(values, "train"), names_of_part(values, "test")
    if not train and not test:
        return body  # a column of the same title, about something else
    wanted = train if part == "train" else [v for v in test if v.lower() == test[0].lower()]
    if not wanted:
        raise DataError(f"{path} has no rows of the {part} part")
    for line, row in body.items():
        if row.get(column, "") not in train + test:
            log.warning("Skipped %s, line %d: it is in neither train nor test", path, line)
    return {line: row for line, row in body.items() if row.get(column) in wanted}
