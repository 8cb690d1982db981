"""Everything that an audit looks at: all the parts of a data set, or an unlabelled folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from limner.images.listing import files_under
from limner_exporter.datasets import Dataset, UnlabelledError, read_parts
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
    training: int  # how many are of the training part
    names: list[str]
    declined: dict[int, Declined] = field(default_factory=dict)  # by row

    @property
    def is_labelled(self) -> bool:
        return len(self.dataset.labels) > 1

    def label(self, row: int) -> str:
        return self.dataset.labels[int(self.dataset.classes[row])]


def read_collection(source: str | os.PathLike[str], **reading: Any) -> Collection:
    """`reading` goes to `read_parts`."""
    if _was_kept(Path(source)):  # or its models or outcomes would be taken for classes
        return _unlabelled(Path(source))
    try:
        return _together(read_parts(source, **reading))
    except UnlabelledError:
        if not Path(source).is_dir():
            raise
        return _unlabelled(Path(source))


def _together(parts: list[Dataset]) -> Collection:
    """The first part is the one to train on."""
    if len(parts) == 1:
        return Collection(parts[0], len(parts[0]), _names(parts[0]))
    arrays = [part.images for part in parts if isinstance(part.images, np.ndarray)]
    stacks = len(arrays) == len(parts) and len({array.shape[1:] for array in arrays}) == 1
    dataset = Dataset.from_labels(
        np.concatenate(arrays) if stacks else [image for part in parts for image in part.images],
        [part.labels[index] for part in parts for index in part.classes.tolist()],
        [(part.origin.part, group) for part in parts for group in _groups(part)],
    )
    names = [name for part in parts for name in _names(part, f"{part.origin.part} ")]
    return Collection(dataset, len(parts[0]), names)


def _groups(part: Dataset) -> Iterable[int]:
    return range(len(part)) if part.groups is None else map(int, part.groups)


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
