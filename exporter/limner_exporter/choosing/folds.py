"""Splits the training images, with each group of near-copies on one side."""

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Indices
from limner_exporter.datasets.dataset import ranks_in_class

MANY_IMAGES = 10_000  # from here on, one split holds out enough
_FOLDS = 5
_FEWEST_PARTS = 10  # of a large set, of which one is held out
_MOST_HELD_OUT = 6000  # groups


def groups_by_class(classes: Indices, groups: Indices) -> Indices:
    span = groups.max() + 1
    return np.bincount(np.unique(classes * span + groups) // span)


def can_be_spared(classes: Indices, groups: Indices) -> NDArray[np.bool_]:
    """Whether each image's class has another group to learn from."""
    return np.asarray(groups_by_class(classes, groups)[classes] > 1)


def held_out_folds(classes: Indices, groups: Indices, enough: int, seed: int) -> list[Indices]:
    """Disjoint sets of rows, until they hold `enough` groups. Each class keeps an image to fit on.

    With five groups a class or fewer, a fold leaves one group of each class out.
    """
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    owners, is_large = classes[firsts], len(firsts) >= MANY_IMAGES
    count = max(_FEWEST_PARTS, len(firsts) // _MOST_HELD_OUT) if is_large else _FOLDS
    places = (ranks_in_class(owners, np.random.default_rng(seed)) + owners) % count
    folds, held = [], 0
    for place in range(count):
        is_out = _sparing_each_class(places == place, classes, groups)
        if is_out.any() and held < enough:
            folds.append(np.flatnonzero(is_out[groups]))
            held += is_out.sum()
    return folds


def _sparing_each_class(
    is_out: NDArray[np.bool_], classes: Indices, groups: Indices
) -> NDArray[np.bool_]:
    """Puts a group back for each class that would have nothing left to fit on."""
    left = np.bincount(classes, ~is_out[groups])
    first_rows = np.unique(classes, return_index=True)[1]
    is_out[groups[first_rows[left == 0]]] = False
    return is_out
