"""Tells the parts of a data set by their names, and picks the one to read."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from limner_exporter.datasets.dataset import Dataset, MissingPartError, Part, UnlabelledError

Role = Literal["train", "test", "val", "unlabelled"]

_WORDS: dict[Role, str] = {
    "train": "train|training|trainval|trn",
    "test": "test|testing|t10k|tst",
    "val": "val|valid|validate|validation|dev|eval|evaluation|hold ?out|held ?out",
    "unlabelled": "pred|predict|predictions?|inference|unlabell?ed|unsup",
}
_PREFERENCE: dict[Part, tuple[Role, ...]] = {
    "train": ("train",),
    "test": ("test", "val"),
    "val": ("val",),
}


class Offer(NamedTuple):
    """A part that some data seems to have. Data with no parts offers one, with no name."""

    name: str
    read: Callable[[], Dataset]  # raises UnlabelledError if it has no labels after all


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """Gives "train labels" for both trainLabels and Train_labels."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", " ", spaced).lower().strip()


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    """What a name such as "Train", "seg_test" or "val2017" stands for."""
    roles = [
        role
        for role, pattern in _WORDS.items()
        if re.search(rf"(?<![a-z])({pattern})(set|data|images|labels)?(?![a-z])", words(name))
    ]
    if "unlabelled" in roles:
        return "unlabelled"
    return roles[0] if len(roles) == 1 else None


def rows_by_part(names: Sequence[str]) -> dict[str, list[int]]:
    """From each row's part. All training rows go together, and case does not matter."""
    spellings: dict[str, str] = {}
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        key = "train" if role_of(name) == "train" else words(name)
        rows.setdefault(spellings.setdefault(key, name), []).append(row)
    return rows


def choose(offers: Sequence[Offer], part: Part, source: Path) -> Dataset:
    """The first labelled offer that stands for `part`, or else a lone one of no known name."""
    if not offers[0].name:
        return offers[0].read()
    ranked = [
        offer for role in _PREFERENCE[part] for offer in offers if role_of(offer.name) == role
    ]
    unknown = [offer for offer in offers if role_of(offer.name) is None]
    if len(unknown) == 1 and not (ranked and part == "train"):
        ranked += unknown
    failures: dict[str, UnlabelledError] = {}
    for name, read in ranked:
        try:
            dataset = read()
        except UnlabelledError as error:
            failures[name] = error
            continue
        others = [offer.name for offer in offers if role_of(offer.name) != role_of(name)]
        others += dataset.origin.other_parts
        origin = replace(dataset.origin, part=name, other_parts=tuple(dict.fromkeys(others)))
        unlabelled = [
            f"Left out {other}: it has no labels" for other in failures if other in others
        ]
        return replace(dataset, origin=origin).noting(unlabelled)
    if failures and part == "train":
        raise next(iter(failures.values()))
    names = ", ".join(dict.fromkeys(offer.name for offer in offers))
    raise MissingPartError(
        f"{source} has no {part} part{' with labels' * bool(failures)}; its parts are {names}. "
        "To use another part, give its own folder or table as the data"
    )
