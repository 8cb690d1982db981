"""Reads labelled images from wherever users keep them."""

import os
from pathlib import Path

import numpy as np

from limner_exporter.datasets.cells import TABLE_SUFFIXES
from limner_exporter.datasets.contents import Contents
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

__all__ = ["Dataset", "MissingPartError", "Origin", "UnlabelledError", "read_dataset"]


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
    path, folder = Path(source), None if image_folder is None else Path(image_folder)
    if source == "fashion-mnist":
        dataset = read_fashion_mnist(part, limit)
    elif path.is_dir() and idx_files(path, "images"):
        dataset = read_idx_folder(path, part, limit)
    elif path.is_dir():
        dataset = read_folder(Contents(path, label_column, folder), part)
    elif path.is_file() and path.suffix.lower() == ".npz":
        dataset = read_npz(path, part)
    elif path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        table = Table(path, Pictures(folder or path.parent), label_column)
        dataset = choose(table.offers(), part, path)
    else:
        problem = "is of no known kind" if path.exists() else "does not exist"
        raise DataError(
            f"{path} {problem}; give fashion-mnist, a folder of pictures or of IDX files, "
            "an .npz, or a table as .csv, .tsv, .txt, .jsonl or .json"
        )
    dataset = dataset.sample(limit or len(dataset), np.random.default_rng(seed))
    log_reading(path, dataset)
    return dataset
