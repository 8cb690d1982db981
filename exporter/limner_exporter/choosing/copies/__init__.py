"""Finds near-copies: one picture saved twice, shot again, or augmented."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse.csgraph
from numpy.typing import NDArray

from limner.arrays import Indices, Pixels
from limner.images.framing import Framing
from limner.images.preparing import prepare
from limner.images.sources import ImageSource
from limner_exporter.datasets import Dataset

Images = Sequence[ImageSource] | Pixels

_FRAMING = Framing("scene", 16, 16)


def find_groups(dataset: Dataset, seed: int) -> Indices:
    """A group number for each row, counted from 0. An unreadable image is alone."""
    first: dict[bytes, int] = {}
    twins = [first.setdefault(k, row) if k else row for row, k in enumerate(_keys(dataset.images))]
    rows, shape = np.arange(len(dataset)), (len(dataset), len(dataset))
    graph = scipy.sparse.coo_array((np.ones(len(rows)), (rows, twins)), shape)
    groups: Indices = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    return groups.astype(np.int64)


def are_copies(images: Images, of: Images) -> NDArray[np.bool_]:
    """For each of `images`, whether it is surely a near-copy of one in `of`."""
    known = set(_keys(of)) - {b""}
    return np.array([key in known for key in _keys(images)], bool)


def _keys(images: Images) -> list[bytes]:
    framed, errors = prepare(images, _FRAMING)
    readable = iter(framed)
    return [b"" if row in errors else next(readable).tobytes() for row in range(len(images))]
