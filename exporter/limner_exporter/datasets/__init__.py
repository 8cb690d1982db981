"""Reads labelled images from wherever users keep them."""

import os
from pathlib import Path

import numpy as np

from limner_exporter.datasets.dataset import (
    Dataset,
    MissingPartError,
    Origin,
    Part,
    UnlabelledError,
)
from limner_exporter.datasets.fashion_mnist import read_fashion_mnist
from limner_exporter.datasets.folders import read_class_folders
from limner_exporter.datasets.idx import idx_files, read_idx_folder
from limner_exporter.datasets.npz import read_npz
from limner_exporter.datasets.tables import read_table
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
    """One part of `source`, or all of it if it has no parts.

    `limit` takes the first images of IDX data, and a sample across the classes of any other.
    """
    path = Path(source)
    if source == "fashion-mnist":
        return read_fashion_mnist(part, limit)
    if path.is_dir() and idx_files(path, "images"):
        return read_idx_folder(path, part, limit)
    if path.is_dir():
        dataset = read_class_folders(path, part)
    elif path.is_file() and path.suffix.lower() == ".npz":
        dataset = read_npz(path, part)
    elif path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt"):
        dataset = read_table(path, part)
    else:
        problem = "is of no known kind" if path.exists() else "does not exist"
        raise DataError(
            f"{path} {problem}; give fashion-mnist, a folder of class folders or of IDX files, "
            "an .npz or a .csv"
        )
    return dataset.sample(limit or len(dataset), np.random.default_rng(seed))
