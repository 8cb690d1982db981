"""IDX files, the format of MNIST and its relatives."""

import gzip
import math
import struct
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from limner.arrays import Pixels
from limner_exporter.datasets.dataset import Dataset, Part, UnlabelledError
from limner_exporter.datasets.parts import Offer, choose, role_of
from limner_exporter.errors import DataError


def idx_files(folder: Path, kind: str) -> list[str]:
    return sorted(path.name for path in folder.glob(f"[!.]*{kind}*ubyte*") if path.is_file())


def read_idx_folder(folder: Path, part: Part, limit: int | None = None) -> Dataset:
    names = idx_files(folder, "images")
    offers = [
        Offer(role_of(name) or "", partial(_read_pair, folder, name, limit))
        for name in list(filter(role_of, names)) or names
    ]
    return choose(offers, part, folder)


def _read_pair(folder: Path, images: str, limit: int | None) -> Dataset:
    labels = [name for name in idx_files(folder, "labels") if role_of(name) == role_of(images)]
    if not labels:
        raise UnlabelledError(f"{folder} has no IDX file of labels for {images}")
    arrays = (_read(folder / name)[:limit] for name in (images, labels[0]))
    return Dataset.from_labels(*arrays).laid_out("IDX files")


def _read(path: Path) -> Pixels:
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, axes = struct.unpack_from(">3sB", data)
        shape = struct.unpack_from(f">{axes}I", data, 4)
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error) as error:
        raise DataError(f"{path} is damaged or cut short: {error}") from None
    values = np.frombuffer(data, np.uint8, offset=4 + 4 * axes)
    if magic != b"\0\0\x08" or not axes or len(values) != math.prod(shape):
        raise DataError(f"{path} is not a whole IDX file of unsigned bytes")
    return values.reshape(shape)
