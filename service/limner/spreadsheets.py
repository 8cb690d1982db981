"""Text in the cells of a CSV: written so that it stays text, and read back as it was."""

import re

# What R, pandas, databases and spreadsheets write for no value. "None", "na" and "Na" are absent,
# as each is a class in real data.
MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "#N/A", "#NA"}
    | {"#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}
    | {"Inf", "inf", "-Inf", "-inf"}
)

# A number as a program writes one that may be whole: 1.0, 1,00 or 1e+00. 007 and 1E5 are names.
SPELT_NUMBER = re.compile(r"-?\d{1,15}(\.0+|,00?|(\.\d+)?[eE][-+]\d\d?)")
_FORMULA_OR_LIST = tuple("=+-@\t\r[{")


def to_cell(text: str) -> str:
    """Puts an apostrophe before whatever a spreadsheet would run, or `export` would misread."""
    return f"'{text}" if _needs_guard(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell


def _needs_guard(text: str) -> bool:
    bare = text.lstrip("'")
    return bool(
        bare
        and (bare in MISSING or bare.startswith(_FORMULA_OR_LIST) or SPELT_NUMBER.fullmatch(bare))
    )
