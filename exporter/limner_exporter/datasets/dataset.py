"""Labelled images, whatever they came from."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Indices, Pixels
from limner.images.sources import ImageBatch, ImageSource, array_or_list
from limner_exporter.errors import DataError

Part = Literal["train", "test", "val"]  # "test" falls back on the validation part

_SPACES = re.compile("[ \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]+")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


class UnlabelledError(DataError):
    """There may be pictures, but nothing gives their labels."""


class MissingPartError(DataError):
    """The data has parts, and no labelled one of the kind asked for."""


@dataclass(frozen=True)
class Origin:
    """How the data was read."""

    layout: str = "images in memory"
    part: str = ""  # as the data names it, such as "valid"; empty if the data has no parts
    other_parts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what was left out or is in doubt, a line each


@dataclass(frozen=True)
class Dataset:
    images: Pixels | list[ImageSource]  # files stay unread until they are framed
    classes: Indices  # for each image, its place in `labels`
    labels: list[str]
    groups: Indices | None = None  # images with one number stay on one side of every split
    origin: Origin = Origin()

    @classmethod
    def from_labels(
        cls,
        images: ImageBatch,
        labels: Iterable[object] | NDArray[Any],
        groups: Iterable[object] | None = None,
    ) -> "Dataset":
        """One label for each image: text or whole numbers. An image with an empty group, None or
        NaN is in a group of its own."""
        batch = array_or_list(images)
        names = [_label_text(label) for label in _one_each(labels)]
        if len(names) != len(batch):
            raise DataError(f"there are {len(batch)} images but {len(names)} labels")
        if not names:
            raise DataError("there are no images")
        ordered = sorted(set(names), key=_natural_order)
        places = {label: place for place, label in enumerate(ordered)}
        numbers = None if groups is None else _group_numbers(groups)
        if numbers is not None and len(numbers) != len(batch):
            raise DataError(f"there are {len(batch)} images but {len(numbers)} groups")
        return cls(batch, np.array([places[name] for name in names]), ordered, numbers)

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: Indices) -> "Dataset":
        images = self.images
        chosen = images[rows] if isinstance(images, np.ndarray) else [images[row] for row in rows]
        groups = None if self.groups is None else self.groups[rows]
        return Dataset(chosen, self.classes[rows], self.labels, groups, self.origin)

    def only(self, rows: list[int]) -> "Dataset":
        """As `take`, less the classes that none of the rows has."""
        some = self.take(np.array(rows))
        present, classes = np.unique(some.classes, return_inverse=True)
        return replace(some, classes=classes, labels=[self.labels[place] for place in present])

    def sample(self, count: int, rng: np.random.Generator) -> "Dataset":
        return self if count >= len(self) else self.take(spread_sample(self.classes, count, rng))

    def laid_out(self, layout: str) -> "Dataset":
        return replace(self, origin=replace(self.origin, layout=layout))

    def noting(self, notes: Iterable[str]) -> "Dataset":
        return replace(self, origin=replace(self.origin, notes=(*self.origin.notes, *notes)))

    def image_name(self, row: int) -> str:
        image = self.images[row]
        return str(image) if isinstance(image, str | Path) else f"image {row}"


def spread_sample(classes: Indices, count: int, rng: np.random.Generator) -> Indices:
    """At most `count` rows, in order: one of each class first, then in the classes' proportions."""
    share = ranks_in_class(classes, rng) / np.bincount(classes)[classes]
    return np.sort(np.argsort(share, kind="stable")[:count])


def ranks_in_class(classes: Indices, rng: np.random.Generator) -> Indices:
    """Numbers the images of each class from 0, in a random order."""
    order = np.lexsort((rng.random(len(classes)), classes))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return ranks


def _group_numbers(groups: Iterable[object]) -> Indices:
    numbers: dict[object, int] = {}
    keys = (object() if str(group) in ("", "None", "nan", "<NA>") else group for group in groups)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _one_each(labels: Iterable[object] | NDArray[Any]) -> Iterable[object]:
    if not hasattr(labels, "__array__"):  # which a tensor has too
        return labels
    labels = np.asarray(labels)
    if labels.ndim == 0 or labels.size != len(labels):
        raise DataError(f"the labels are shaped {list(labels.shape)}; give one label an image")
    flat: list[object] = labels.ravel().tolist()
    return flat


def _label_text(label: object) -> str:
    if isinstance(label, float | np.floating):
        if not float(label).is_integer():
            raise DataError(f"the label {label} is neither text nor a whole number")
        label = int(label)
    raw = label if isinstance(label, bytes) else str(label).encode(errors="surrogateescape")
    # NFC, because macOS stores the accents of folder names as separate characters.
    text = unicodedata.normalize("NFC", raw.decode(errors="backslashreplace"))
    text = _SPACES.sub(" ", _INVISIBLE.sub("", text)).strip()
    if not text or label is None or (text == "<NA>" and not isinstance(label, str)):
        raise DataError("an image has an empty label")
    return text


def _natural_order(label: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", label.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], label
