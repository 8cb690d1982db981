"""From pairs of near-copies to groups, without letting chains of them grow into giants."""

import numpy as np
import scipy.sparse.csgraph
from scipy.cluster.hierarchy import DisjointSet

from limner.arrays import Indices
from limner_exporter.choosing.copies.linking import LIKELY, Links

_RICH_IN_COPIES = 0.15  # the share of pictures with a likely copy
_ALWAYS_ALLOWED = 8  # pictures in a group
_LEAST_BRIDGE = 0.05  # of the smaller of two given groups


def components(count: int, first: Indices, second: Indices) -> Indices:
    """Numbers the connected sets of `count` things from 0."""
    graph = scipy.sparse.coo_array((np.ones(len(first)), (first, second)), (count, count))
    numbers: Indices = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    return numbers.astype(np.int64)


def credible(links: Links, pictures: int) -> Links:
    """Where copies are rare, most of the merely possible ones are look-alikes."""
    likely = links.where(links.gaps < LIKELY)
    is_rich = len(np.union1d(likely.first, likely.second)) >= _RICH_IN_COPIES * pictures
    return links if is_rich else likely


def bounded_groups(links: Links, classes: Indices, originals: Indices) -> Indices:
    """Joins the closest pairs first, up to half a class, so that some of it can be held out."""
    sizes = np.bincount(classes[np.unique(originals)], minlength=classes.max() + 1)
    most = np.maximum((sizes + 1) // 2, _ALWAYS_ALLOWED)[classes].tolist()
    links = links.where(np.argsort(links.gaps, kind="stable"))
    sets, joined = DisjointSet(np.union1d(links.first, links.second).tolist()), []
    for place, (a, b) in enumerate(zip(links.first.tolist(), links.second.tolist(), strict=True)):
        if sets.subset_size(a) + sets.subset_size(b) <= max(most[a], most[b]) and sets.merge(a, b):
            joined.append(place)
    return with_repeats(links.where(np.array(joined, np.int64)), originals)


def with_repeats(links: Links, originals: Indices) -> Indices:
    """The links' groups, with each repeat of a picture in its original's."""
    rows = np.arange(len(originals))
    return components(len(rows), np.r_[links.first, rows], np.r_[links.second, originals])


def merged(given: Indices, found: Indices) -> Indices:
    """Joins given groups that share found ones, unless those are a tiny part of both.

    Otherwise one blank frame in every patient's scans would make a single group of them all.
    """
    _, given, sizes = np.unique(given, return_inverse=True, return_counts=True)
    heads = given[np.unique(found, return_index=True)[1]][found]
    pairs, shared = np.unique(np.sort([given, heads], axis=0), axis=1, return_counts=True)
    first, second = pairs[:, shared >= _LEAST_BRIDGE * sizes[pairs].min(axis=0)]
    return components(len(sizes), first, second)[given]
