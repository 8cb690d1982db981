"""k-means within each class."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from limner.arrays import Floats, Indices
from limner_exporter.threads import in_threads


def rows_by_class(classes: Indices) -> list[Indices]:
    return np.split(np.argsort(classes, kind="stable"), np.bincount(classes).cumsum()[:-1])


def class_centres(
    points: Floats,
    classes: Indices,
    counts: Indices,
    seed: int,
    *,
    weights: Floats | None = None,
    rounds: int | None = None,
) -> tuple[Floats, Indices]:
    """Up to counts[c] centres for each class c, in class order, and the class of each.

    Given `rounds`, k-means starts from random points and stops early; else it runs to the end.
    """

    def centres(job: tuple[Indices, int]) -> Floats:
        rows, count = job
        if count >= len(rows):
            return points[rows]
        quick = {"init": "random", "max_iter": rounds, "tol": 0} if rounds else {}
        means = KMeans(count, n_init=1, random_state=seed, copy_x=False, **quick)
        # Threads within one k-means would add in a varying order, and change the file's bytes.
        with threadpool_limits(1, "openmp"):
            means.fit(points[rows], sample_weight=None if weights is None else weights[rows])
        found: Floats = means.cluster_centers_
        return found

    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)  # duplicate images are no fault
        parts = list(in_threads(centres, zip(rows_by_class(classes), counts.tolist(), strict=True)))
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])
