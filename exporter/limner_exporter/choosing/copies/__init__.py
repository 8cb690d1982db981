"""Finds near-copies: one picture saved twice, shot again, or augmented.

    thumbnails -> descriptors -> a few candidates each -> aligned pairs -> links -> groups

Only pixels are compared, so the groups are the same under every feature map.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Indices
from limner_exporter.choosing.copies.grouping import bounded_groups, credible, merged, with_repeats
from limner_exporter.choosing.copies.linking import Links, find_links
from limner_exporter.choosing.copies.thumbnails import Images, Thumbnails
from limner_exporter.datasets import Dataset


class Copies(NamedTuple):
    """Two numberings of the images, each from 0. An unreadable image is alone in both."""

    groups: Indices  # takes in whatever may be a copy, since a missed one flatters a model
    duplicates: Indices  # only what surely is


def find_groups(dataset: Dataset, seed: int) -> Indices:
    """A number for each image, shared by those that must stay on one side of every split."""
    return find_copies(dataset, seed).groups


def find_copies(dataset: Dataset, seed: int) -> Copies:
    links, originals = _search(Thumbnails.read(dataset.images), dataset.classes, len(dataset), seed)
    groups = bounded_groups(credible(links, len(np.unique(originals))), dataset.classes, originals)
    return Copies(
        groups if dataset.groups is None else merged(dataset.groups, groups),
        with_repeats(links.where(links.is_sure), originals),
    )


def are_copies(images: Images, of: Images) -> NDArray[np.bool_]:
    """For each of `images`, whether it is surely a near-copy of one in `of`."""
    no_classes = np.zeros(len(images) + len(of), np.int64)
    links, originals = _search(Thumbnails.read(images, of), no_classes, len(images), seed=0)
    duplicates = with_repeats(links.where(links.is_sure), originals)
    return np.isin(duplicates[: len(images)], duplicates[len(images) :])


def _search(
    thumbnails: Thumbnails, classes: Indices, asked: int, seed: int
) -> tuple[Links, Indices]:
    """Links from the first `asked` images, and each image's original. Repeats take no part."""
    originals = thumbnails.originals()
    rows = np.unique(originals[thumbnails.keys != 0])
    return find_links(thumbnails, classes, rows, int(np.sum(rows < asked)), seed), originals
