"""Reads labelled images from wherever users keep them."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from limner_exporter.datasets.cells import TABLE_SUFFIXES
from limner_exporter.datasets.contents import Contents, is_for_tables
from limner_exporter.datasets.dataset import (
    Dataset,
    MissingPartError,
    Origin,
    Part,
    UnlabelledError,
)
from limner_exporter.datasets.fashion_mnist import read_fashion_mnist
from limner_exporter.datasets.folders import read_folder
from limner_exporter.datasets.idx import idx_files, read_idx_folder
from limner_exporter.datasets.matching import Pictures
from limner_exporter.datasets.npz import read_npz
from limner_exporter.datasets.parts import choose
from limner_exporter.datasets.summary import log_reading
from limner_exporter.datasets.tables import Table
from limner_exporter.errors import DataError

__all__ = ["Dataset", "MissingPartError", "Origin", "UnlabelledError", "read_dataset", "read_parts"]


def read_dataset(
    source: str | os.PathLike[str],
    part: Part,
    limit: int | None = None,
    seed: int = 0,
    *,
    label_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
) -> Dataset:
    """One part of `source`, or all of it if it has no parts. Logs how it was read.

    `limit` takes the first images of IDX data, and a sample across the classes of any other.
    The last two arguments settle a table that has more than one reading.
    """
    dataset = _read(source, part, limit, label_column, image_folder)
    dataset = dataset.sample(limit or len(dataset), np.random.default_rng(seed))
    log_reading(Path(source), dataset)
    return dataset


def read_parts(
    source: str | os.PathLike[str],
    *,
    label_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
) -> list[Dataset]:
    """The labelled training, test and validation parts, in that order; or all of `source`."""
    found: dict[str, Dataset] = {}
    for part in get_args(Part):
        if "" not in found:
            with contextlib.suppress(MissingPartError):
                dataset = _read(source, part, None, label_column, image_folder)
                found.setdefault(dataset.origin.part, dataset)
    if not found:
        raise UnlabelledError(f"no part of {source} has labels")
    for dataset in found.values():
        unread = tuple(name for name in dataset.origin.other_parts if name not in found)
        log_reading(
            Path(source), replace(dataset, origin=replace(dataset.origin, other_parts=unread))
        )
    return list(found.values())


def _read(
    source: str | os.PathLike[str],
    part: Part,
    limit: int | None,
    label_column: str | None,
    image_folder: str | os.PathLike[str] | None,
) -> Dataset:
    path, folder = Path(source), None if image_folder is None else Path(image_folder)
    if source == "fashion-mnist":
        return read_fashion_mnist(part, limit)
    if path.is_dir() and idx_files(path, "images"):
        return read_idx_folder(path, part, limit)
    if path.is_dir():
        return read_folder(Contents(path, label_column, folder), part)
    if path.is_file() and path.suffix.lower() == ".npz":
        return read_npz(path, part)
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        home = path.parent.parent if is_for_tables(path.parent) else path.parent
        table = Table(path, Pictures(folder or home), label_column)
        return choose(table.offers(), part, path)
    problem = "is of no known kind" if path.exists() else "does not exist"
    raise DataError(
        f"{path} {problem}; give fashion-mnist, a folder of pictures or of IDX files, "
        "an .npz, or a table as .csv, .tsv, .txt, .jsonl or .json"
    )
