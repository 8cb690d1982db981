"""Sorts unlabelled pictures into a few groups, so that a class which is new stands out."""

import numpy as np
from scipy.cluster import hierarchy
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin, silhouette_samples

from limner.arrays import Floats, Indices

_SAMPLE = 2000  # are clustered; the others join the nearest group
_FEWEST, _MOST = 4, 16  # groups; a class in two groups is less trouble than two classes in one
_PICTURES_A_GROUP = 4


def group_look_alikes(points: Floats, seed: int) -> list[Indices]:
    """Large, tight groups come first; and in each, the most typical pictures.

    Ward's tree is cut where the mean silhouette is highest. A group ranks by its silhouettes' sum.
    """
    sample = points[np.random.default_rng(seed).permutation(len(points))[:_SAMPLE]]
    most = min(_MOST, len(np.unique(sample, axis=0)) // _PICTURES_A_GROUP)
    if most < 2:
        return [np.arange(len(points))]
    tree, distances = hierarchy.ward(sample), pairwise_distances(sample)
    cuts = [hierarchy.fcluster(tree, k, "maxclust") for k in range(min(_FEWEST, most), most + 1)]
    cut, silhouettes = max(
        ((cut, silhouette_samples(distances, cut, metric="precomputed")) for cut in cuts),
        key=lambda pair: pair[1].mean(),
    )
    ranked = sorted(np.unique(cut), key=lambda group: -silhouettes[cut == group].sum())
    centres = np.stack([sample[cut == group].mean(axis=0) for group in ranked])
    owners = pairwise_distances_argmin(points, centres)
    order = np.argsort(np.linalg.norm(points - centres[owners], axis=1), kind="stable")
    return [order[owners[order] == group] for group in np.unique(owners)]
