"""Everything that an audit looks at: all the parts of a data set, or an unlabelled folder."""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from limner.images.listing import files_under
from limner_exporter.datasets import Dataset, MissingPartError, UnlabelledError, read_dataset
from limner_exporter.errors import DataError
from limner_exporter.progress import log

_RECORD_NAME = "[0-9a-f]" * 32 + ".json"
_RECORD_FOLDERS = ("", "un*/", "*/un*/")  # seen from an outcome's folder, a model's, or the top


class Declined(msgspec.Struct):
    """What an audit uses of the record that `serve --keep-declined` writes beside a picture."""

    model: str
    outcome: str
    best_guess: str


@dataclass(frozen=True)
class Collection:
    dataset: Dataset  # the training images first; with no labels, all of one class
    training: int  # how many are not of the test part
    names: list[str]
    declined: dict[int, Declined] = field(default_factory=dict)  # by row

    @property
    def is_labelled(self) -> bool:
        return len(self.dataset.labels) > 1

    def label(self, row: int) -> str:
        return self.dataset.labels[int(self.dataset.classes[row])]


def read_collection(source: str | os.PathLike[str], **reading: Any) -> Collection:
    """`reading` goes to `read_dataset`."""
    if _was_kept(Path(source)):  # or its models or outcomes would be taken for classes
        return _unlabelled(Path(source))
    try:
        train = read_dataset(source, "train", **reading)
    except UnlabelledError as error:
        if not Path(source).is_dir():
            raise
        log.debug("%s", error)
        return _unlabelled(Path(source))
    if train.origin.part:
        with contextlib.suppress(MissingPartError):
            return _together(train, read_dataset(source, "test", **reading))
    return Collection(train, len(train), _names(train))


def _together(train: Dataset, test: Dataset) -> Collection:
    first, second = train.images, test.images
    are_arrays = isinstance(first, np.ndarray) and isinstance(second, np.ndarray)
    stacks = are_arrays and np.shape(first[0]) == np.shape(second[0])  # type: ignore[arg-type]
    dataset = Dataset.from_labels(
        np.concatenate([first, second]) if stacks else [*first, *second],  # type: ignore[arg-type]
        [part.labels[index] for part in (train, test) for index in part.classes.tolist()],
        [*_groups(train, "train"), *_groups(test, "test")],
    )
    return Collection(dataset, len(train), _names(train, "train ") + _names(test, "test "))


def _groups(part: Dataset, name: str) -> list[tuple[str, int]]:
    numbers = range(len(part)) if part.groups is None else part.groups.tolist()
    return [(name, number) for number in numbers]


def _names(part: Dataset, prefix: str = "") -> list[str]:
    """An image that is no file is known by its part and its place there."""
    return [
        ("" if isinstance(image, str | Path) else prefix) + part.image_name(row)
        for row, image in enumerate(part.images)
    ]


def _was_kept(folder: Path) -> bool:
    firsts = (next(folder.glob(where + _RECORD_NAME), None) for where in _RECORD_FOLDERS)
    return any(path and _record(path) for path in firsts)


def _record(path: Path) -> Declined | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Declined)
    except (OSError, msgspec.DecodeError):
        return None


def _unlabelled(folder: Path) -> Collection:
    files = [path for path in files_under(folder) if path.suffix != ".json"]
    if not files:
        raise DataError(f"{folder} holds no pictures")
    log.info("Found %d files with no labels", len(files))
    dataset = Dataset(list(files), np.zeros(len(files), np.int64), [""])
    records = enumerate(_record(path.with_suffix(".json")) for path in files)
    declined = {row: record for row, record in records if record}
    return Collection(dataset, len(files), _names(dataset), declined)
