"""Keeps a rare class from being declined as a stranger.

The signs are scaled over all the images, among which a class of five is just the far tail.
"""

import numpy as np

from limner.arrays import Floats
from limner_exporter.datasets.dataset import ranks_in_class
from limner_exporter.head.clustering import rows_by_class
from limner_exporter.head.scoring import Head
from limner_exporter.head.signs import Sign
from limner_exporter.views.training_set import TrainingSet

_RARE_SHARE = 0.2  # of the largest class
_MOST_IMAGES = 30  # of a class: enough for its median
_MARGIN = 2  # new images of a class stray further than the few that it was fitted on
_UNMOVED = (Sign.NO_CLASS, Sign.BLANK)


def fit_allowances(head: Head, training: TrainingSet) -> Floats | None:
    """[class, sign], by how far a rare class's own images exceed the usual; None if none is."""
    sizes, classes = training.class_sizes(), training.classes[training.rows]
    is_rare = sizes < _RARE_SHARE * sizes.max()
    if not is_rare.any():
        return None
    is_read = ranks_in_class(classes, np.random.default_rng(0)) < _MOST_IMAGES
    signs = head.read(training.only(training.rows[is_read]).originals()).signs
    classes = classes[is_read]
    medians = np.array([np.median(signs[rows], axis=0) for rows in rows_by_class(classes)])
    excess = (medians - np.median(signs[~is_rare[classes]], axis=0)).clip(min=0)
    is_moved = np.outer(is_rare, [sign not in _UNMOVED for sign in head.signs])
    allowances: Floats = (_MARGIN * excess * is_moved).astype(np.float32)
    return allowances
