"""Tells which of a table's columns hold the labels, the parts and the groups."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from limner.spreadsheets import MISSING, SPELT_NUMBER, from_cell
from limner_exporter.datasets.cells import SEVERAL, is_number
from limner_exporter.datasets.dataset import UnlabelledError
from limner_exporter.datasets.parts import role_of, words
from limner_exporter.errors import DataError

_LABEL = re.compile(r"\b(labels?|class|classes|classname|category|target|choices?|tags?)\b")
_PART = re.compile(r"(data ?)?(split|part|partition|set|subset|usage|phase|stage|fold)")
_FLAG = re.compile(r"(is |in )?(train|training|test|val|valid|validation)( image| img| set)?")
_GROUP = re.compile(r"groups?( id)?")
_NUMBERING = re.compile(
    r"|id|idx|index|row|unnamed \d+|(annotation|task|image|img|file) id|annotator|k?fold"
)
_BOOKKEEPING = re.compile(
    r".* at|(.* )?(date|time|timestamp|url|path|width|height|confidence|score)|[xy] ?(min|max)|"
    r"notes?|comments?|caption"
)
_TRUTHS = {"1": True, "1.0": True, "true": True, "yes": True}
_TRUTHS |= {"0": False, "0.0": False, "false": False, "no": False}
_MOST_PARTS = 12


class Column(NamedTuple):
    number: int  # from 1
    title: str | None  # None if the table has no header
    cells: Sequence[str]

    def matches(self, pattern: re.Pattern[str]) -> bool:
        return self.title is not None and bool(pattern.fullmatch(words(self.title)))

    @property
    def name(self) -> str:
        return self.title or f"column {self.number}"


class Meanings(NamedTuple):
    """A cell for each row. A row with no label has "", and SEVERAL joins those of one with more."""

    labels: list[str]
    label_name: str
    is_titled: bool  # as labels, or named by the user
    is_sure: bool  # false if the labels are only the one titled column that was left
    parts: Sequence[str] | None
    groups: Sequence[str] | None
    notes: list[str]


def interpret(path: Path, columns: list[Column], label_column: str | None) -> Meanings:
    """`columns` are all but the pictures'. Raises UnlabelledError if none can be the labels."""
    titled = _titled(columns) if label_column is None else [_given(path, columns, label_column)]
    others = [column for column in columns if column not in titled and any(column.cells)]
    splits = {column.number: names for column in others if (names := _parts(column, bool(titled)))}
    others = [column for column in others if column.number not in splits]
    group = next((column for column in others if column.matches(_GROUP)), None)
    candidates = titled or _candidates([column for column in others if column is not group])
    if not candidates and group and not splits:
        candidates, group = [group], None
    label = _only(path, candidates)
    notes = [
        f"Ignored the column {column.name} of {path}: none of its values is train, val or test"
        for column in others
        if not splits
        and column is not label
        and words(column.title or "") in ("split", "partition")
    ]
    if len({tuple(map(role_of, names)) for names in splits.values()}) > 1:
        notes.append(f"{path} has several columns of parts, which disagree; the first was used")
    return Meanings(
        labels=_cleaned(label.cells),
        label_name=_listed([label]),
        is_titled=bool(titled),
        is_sure=bool(titled) or label.title is None,
        parts=next(iter(splits.values()), None),
        groups=[cell * (cell not in MISSING) for cell in group.cells] if group else None,
        notes=notes,
    )


def sort_alike(one: Sequence[object], other: Sequence[object]) -> bool:
    """Whether two lists put their rows in the same groups."""
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def _given(path: Path, columns: list[Column], wanted: str) -> Column:
    found = [column for column in columns if column.title == wanted]
    found += [column for column in columns if words(column.title or "") == words(wanted)]
    found += [column for column in columns if str(column.number) == wanted]
    if not found:
        raise UnlabelledError(f"{path} has no column {wanted}; it has {_listed(columns)}")
    return found[0]


def _titled(columns: list[Column]) -> list[Column]:
    exact = [column for column in columns if words(column.title or "") == "label"]
    titled = exact[:1] or [c for c in columns if _LABEL.search(words(c.title or ""))]
    joined = _one_hot(columns) if len(columns) > 2 else None
    if joined and all(cell and SEVERAL not in cell for cell in joined.cells):
        return []  # any such title is one of the classes
    return [] if _one_hot(titled) else titled


def _candidates(columns: list[Column]) -> list[Column]:
    """Each test narrows them, unless none would pass it."""
    columns = [column for column in columns if not column.matches(_NUMBERING)]
    marks = [column for column in columns if _is_boolean(column)]
    if joined := _one_hot(marks):
        columns = [joined, *(column for column in columns if column not in marks)]
    columns = [column for column in columns if not column.matches(_BOOKKEEPING)]
    for test in (_varies, _repeats, _is_whole, _is_text_or_titled):
        columns = list(filter(test, columns)) or columns
    return columns


def _only(path: Path, candidates: list[Column]) -> Column:
    """Columns that sort the rows alike, such as a class's number and its name, are one reading."""
    if not candidates:
        raise UnlabelledError(f"{path} has no column of labels; if it does, give --label-column")
    if not all(sort_alike(candidates[0].cells, other.cells) for other in candidates[1:]):
        raise DataError(
            f"cannot tell which column of {path} holds the labels: {_listed(candidates)}; "
            'head it "label", or name it with --label-column'
        )
    return max(candidates, key=_is_text)


def _parts(column: Column, has_label: bool) -> Sequence[str] | None:
    """Each row's part, if the column gives it. A bare "train" may also head a class of one-hots."""
    title, distinct = words(column.title or ""), set(column.cells)
    if (flag := _FLAG.fullmatch(title)) and (flag[1] or has_label) and _is_boolean(column):
        marked, rest = ("train", "test") if role_of(flag[2]) == "train" else (flag[2], "train")
        if flag[0] != "valid":  # which as often means sound
            return [marked if _TRUTHS.get(cell.lower()) else rest for cell in column.cells]
    if len(distinct) > _MOST_PARTS and not column.matches(_PART):
        return None
    roles = set(map(role_of, distinct))
    known = roles - {None, "unlabelled"}
    is_split = len(known) > 1 or (known and (None not in roles or column.matches(_PART)))
    return column.cells if is_split else None


def _one_hot(marks: list[Column]) -> Column | None:
    """One column from several that each mark a class."""
    if len(marks) < 2 or not all(map(_is_boolean, marks)):
        return None
    names = [
        str(place) if column.title is None else column.title for place, column in enumerate(marks)
    ]
    cells = [
        SEVERAL.join(
            name for name, cell in zip(names, row, strict=True) if _TRUTHS.get(cell.lower())
        )
        for row in zip(*(column.cells for column in marks), strict=True)
    ]
    cells = ["" if words(cell) in ("unlabeled", "unlabelled") else cell for cell in cells]
    single = sum(SEVERAL not in cell for cell in cells)
    return Column(0, None, cells) if single >= len(cells) / 2 else None


def _cleaned(cells: Sequence[str]) -> list[str]:
    distinct = set(cells)
    if distinct <= {"-1", ""}:  # how a withheld test set is often published
        return [""] * len(cells)
    labels = {cell: _label(cell) for cell in distinct}
    return [labels[cell] for cell in cells]


def _label(cell: str) -> str:
    if cell in MISSING:
        return ""
    if re.fullmatch(r'\{"choices": ?\[.*\]\}|\[["\'].*["\']\]', cell):  # a list, written as text
        return SEVERAL.join(re.findall(r"""["'](.*?)["'](?=,|\])""", cell[cell.index("[") :]))
    if not SPELT_NUMBER.fullmatch(cell):
        return from_cell(cell)
    number = float(cell.replace(",", "."))
    return str(int(number)) if number.is_integer() else cell


def _listed(columns: list[Column]) -> str:
    names = [column.name if column.number else "the one-hot columns" for column in columns]
    return ", ".join(names[:12]) + ", ..." * (len(names) > 12)


def _is_boolean(column: Column) -> bool:
    return all(not cell or cell.lower() in _TRUTHS for cell in set(column.cells))


def _varies(column: Column) -> bool:
    return len(set(column.cells) - {""}) > 1


def _repeats(column: Column) -> bool:
    return len(set(column.cells)) < len(column.cells)


def _is_whole(column: Column) -> bool:
    return not any(
        is_number(cell) and not _label(cell).isdecimal() for cell in set(column.cells) - {"-1"}
    )


def _is_text(column: Column) -> bool:
    return not all(is_number(cell) or cell in MISSING for cell in set(column.cells))


def _is_text_or_titled(column: Column) -> bool:
    """With no header, numbers beside a column of text are its box or its weight."""
    return column.title is not None or _is_text(column) or not column.number
