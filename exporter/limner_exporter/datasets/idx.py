"""IDX files, the format of MNIST and its relatives."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from limner.arrays import Pixels
from limner_exporter.datasets.dataset import Dataset, Part, names_of_part
from limner_exporter.errors import DataError


def idx_files(folder: Path, kind: str) -> list[str]:
    return sorted(path.name for path in folder.glob(f"[!.]*{kind}*ubyte*") if path.is_file())


def read_idx_folder(folder: Path, part: Part, limit: int | None = None) -> Dataset:
    images, labels = (_read(_find(folder, part, kind))[:limit] for kind in ("images", "labels"))
    return Dataset.from_labels(images, labels)


def _find(folder: Path, part: Part, kind: str) -> Path:
    names = idx_files(folder, kind)
    has_parts = names_of_part(names, "train") or names_of_part(names, "test")
    if matches := names_of_part(names, part) if has_parts else names:
        return folder / matches[0]
    raise DataError(
        f"{folder} has no IDX file of {part} {kind}, such as {part}-{kind}-idx-ubyte.gz"
    )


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
