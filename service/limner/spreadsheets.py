"""Text in the cells of a CSV: written so that it stays text, and read back as it was."""

import re

# What R, pandas, databases and spreadsheets write for no value. "None", "na" and "Na" are absent,
# as each is a class in real data.
MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "#N/A", "#NA"}
    | {"#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}
)

# A formula, or text that would be read back as a number or a list.
_MISREAD = re.compile(r"[=+\-@\t\r\[{]|[0-9]+[.,][0-9]+(e[-+][0-9]+)?$")


def to_cell(text: str) -> str:
    """Puts an apostrophe before whatever a spreadsheet would run, or `export` would misread."""
    return f"'{text}" if _needs_guard(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell


def _needs_guard(text: str) -> bool:
    bare = text.lstrip("'")
    return bool(bare) and (bare in MISSING or bool(_MISREAD.match(bare)))
