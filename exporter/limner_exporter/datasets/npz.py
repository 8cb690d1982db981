"""NumPy archives."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from limner_exporter.datasets.dataset import Dataset, Part
from limner_exporter.errors import DataError


def read_npz(path: Path, part: Part) -> Dataset:
    layouts = [
        ("images", "labels"),
        (f"{part}_images", f"{part}_labels"),
        (f"x_{part}", f"y_{part}"),
    ]
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            found = archive.files
            keys = next((keys for keys in reversed(layouts) if set(keys) <= set(found)), ())
            arrays = [archive[key] for key in keys]
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DataError(
            f"cannot read {path} ({error}); save arrays of numbers or text with numpy.savez"
        ) from None
    if not arrays:
        raise DataError(f"{path} needs arrays named images and labels; it has {', '.join(found)}")
    return Dataset.from_labels(*arrays)
