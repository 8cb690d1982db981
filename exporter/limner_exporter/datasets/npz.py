"""NumPy archives."""

import re
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner_exporter.datasets.dataset import Dataset, Part, UnlabelledError
from limner_exporter.datasets.parts import Offer, choose, role_of, words
from limner_exporter.datasets.pixel_tables import MIN_PIXELS, as_pictures
from limner_exporter.errors import DataError

_KINDS = {
    "images": re.compile(r"\b(images?|imgs?|x|data|arr 0)\b"),
    "labels": re.compile(r"\b(labels?|y|targets?|arr 1)\b"),
    "groups": re.compile(r"\bgroups?\b"),
}


def read_npz(path: Path, part: Part) -> Dataset:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            parts = _keys_by_part(archive.files)
            if not any("labels" in keys for keys in parts.values()):
                found = ", ".join(archive.files)
                raise DataError(f"{path} needs arrays named images and labels; it has {found}")
            offers = [
                Offer(name, partial(_read, path, archive, keys)) for name, keys in parts.items()
            ]
            return choose(offers, part, path)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise _unreadable(path, error) from None


def _keys_by_part(keys: list[str]) -> dict[str, dict[str, str]]:
    """Such as {"train": {"images": "x_train", "labels": "y_train"}}."""
    parts: dict[str, dict[str, str]] = {}
    for kind, pattern in _KINDS.items():
        for key in sorted(keys, key=lambda key: kind not in key):
            name, count = pattern.subn("", words(key), count=1)
            if count and (not name or role_of(name)):
                parts.setdefault(name.strip(), {}).setdefault(kind, key)
    parts = {name: keys for name, keys in parts.items() if "images" in keys}
    named = {name: keys for name, keys in parts.items() if name}
    if "" in parts and named and "train" not in map(role_of, named):
        return {"train": parts[""], **named}
    return named or parts


def _read(path: Path, archive: Any, keys: dict[str, str]) -> Dataset:
    if "labels" not in keys:
        raise UnlabelledError(f"{path} has no labels for {keys['images']}")
    try:
        arrays = {kind: archive[key] for kind, key in keys.items()}
    except ValueError as error:
        raise _unreadable(path, error) from None
    images = arrays["images"]
    if images.ndim == 2 and images.shape[1] >= MIN_PIXELS:
        images = as_pictures(path, images)
    groups = arrays["groups"].ravel().tolist() if "groups" in arrays else None
    dataset = Dataset.from_labels(images, _from_one_hot(path, arrays["labels"]), groups)
    return dataset.laid_out(
        f"the arrays {keys['images']} {list(images.shape)} and {keys['labels']}"
    )


def _from_one_hot(path: Path, labels: NDArray[Any]) -> NDArray[Any]:
    if labels.ndim != 2 or labels.shape[1] < 2 or not np.isin(labels, (0, 1)).all():
        return labels
    if len(wrong := np.flatnonzero(labels.sum(axis=1) != 1)):
        count = labels[wrong[0]].sum()
        raise DataError(f"image {wrong[0]} of {path} has {count:g} labels; give each picture one")
    return np.asarray(labels.argmax(axis=1))


def _unreadable(path: Path, error: Exception) -> DataError:
    return DataError(
        f"cannot read {path} ({error}); save arrays of numbers or text with numpy.savez"
    )
