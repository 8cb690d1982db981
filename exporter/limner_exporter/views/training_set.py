"""Some of the views, with their classes: one side of a split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Indices
from limner_exporter.choosing.folds import groups_by_class
from limner_exporter.datasets.dataset import spread_sample
from limner_exporter.features.feature_map import FeatureMap, features_of
from limner_exporter.progress import stage
from limner_exporter.views.views import Views, spread_parts


class Chunk(NamedTuple):
    features: Floats
    rows: Indices  # which image each view shows
    is_original: np.ndarray[tuple[int], np.dtype[np.bool_]]


@dataclass(frozen=True)
class TrainingSet:
    views: Views
    classes: Indices  # of every row of the views
    groups: Indices  # likewise; near-copies share a number
    rows: Indices  # those in this set
    copies: int

    @classmethod
    def of(cls, views: Views, classes: Indices, groups: Indices) -> "TrainingSet":
        return cls(views, classes, groups, np.arange(len(classes)), views.copies)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def feature_map(self) -> FeatureMap:
        return self.views.feature_map

    def class_sizes(self) -> Indices:
        return np.bincount(self.classes[self.rows])

    def distinct_images(self) -> Indices:
        """How many groups each class has."""
        return groups_by_class(self.classes[self.rows], self.groups[self.rows])

    def only(self, rows: Indices) -> "TrainingSet":
        return replace(self, rows=rows)

    def without(self, rows: Indices) -> "TrainingSet":
        return self.only(np.setdiff1d(self.rows, rows))

    def sample(self, most_images: int, most_views: int, rng: np.random.Generator) -> "TrainingSet":
        rows = self.rows[spread_sample(self.classes[self.rows], most_images, rng)]
        return replace(self, rows=rows, copies=min(self.copies, most_views // len(rows) - 1))

    def originals(self) -> Floats:
        """The measurements of the images themselves."""
        measurements: Floats = self.views.measure(self.rows, 0)[0]
        return measurements

    def chunks(self, purpose: str) -> Iterator[Chunk]:
        """The same views every time. `purpose` is shown as progress."""
        for draw, rows in enumerate(stage(purpose, spread_parts(self.rows, self.copies))):
            values = self.views.measure(rows, self.copies, draw)
            features = features_of(values.reshape(-1, values.shape[-1]))
            is_original = np.arange(len(features)) < len(rows)
            yield Chunk(features, np.tile(rows, 1 + self.copies), is_original)
