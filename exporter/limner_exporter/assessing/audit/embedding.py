"""Each readable image as a short vector, under any feature map."""

from typing import NamedTuple

import numpy as np

from limner.arrays import Floats, Indices
from limner_exporter.choosing.framings import cells, framings, sizes
from limner_exporter.choosing.survey import survey
from limner_exporter.datasets import Dataset
from limner_exporter.datasets.dataset import spread_sample
from limner_exporter.features.detectors import Detectors
from limner_exporter.features.feature_map import Choice, features_of
from limner_exporter.head.axes import Principal
from limner_exporter.options import Options
from limner_exporter.recipe import Preset
from limner_exporter.views.copying import symmetric_views
from limner_exporter.views.views import Views

_SURVEYED = 200
_CHUNK = 4096


class Detail(NamedTuple):
    grid: int  # cells along a side of a scene, under the detectors
    axes: int


FOR_LABELS = Detail(grid=4, axes=200)
FOR_LOOK_ALIKES = Detail(grid=2, axes=32)  # with no labels to learn from, position misleads


class Embedded(NamedTuple):
    readable: Indices  # for each point, its row in the data set
    points: Floats  # the features along their principal axes


def embed(
    dataset: Dataset, groups: Indices, preset: Preset, options: Options, detail: Detail
) -> Embedded:
    views = _views(dataset, groups, preset, options, detail)
    rows = np.arange(len(views.readable))

    def features(chunk: Indices) -> Floats:
        return features_of(views.measure(chunk, copies=0)[0])

    sample = np.random.default_rng(options.seed).permutation(rows)[:_CHUNK]
    principal = Principal.of(features(sample), detail.axes)
    chunks = np.split(rows, range(_CHUNK, len(rows), _CHUNK))
    points = [(features(chunk) - principal.mean) @ principal.axes for chunk in chunks]
    return Embedded(views.readable, np.concatenate(points))


def _views(
    dataset: Dataset, groups: Indices, preset: Preset, options: Options, detail: Detail
) -> Views:
    """The detectors skip export's search and its copies, which would take most of the time."""
    if options.features != Detectors.name:  # framed as export would, so that both use one cache
        surveyed = survey(dataset, groups, options.seed, preset.sample)
        return preset.views(dataset, preset.choose(surveyed, options), options)
    surveyed = survey(dataset, groups, options.seed, _few)
    size = sizes(surveyed, options)[0 if surveyed.shows_objects else -1]
    framing, tiling = framings(surveyed, options, [size])[0], cells(size, None)
    if not surveyed.shows_objects:
        tiling.sort(key=lambda cell: abs(np.log(np.sqrt(np.prod(size)) / cell / detail.grid)))
    choice = Choice(Detectors(framing, tiling[0]), mirror=False, rotate=False)
    return symmetric_views(dataset, choice, options)


def _few(dataset: Dataset, rng: np.random.Generator) -> Indices:
    return spread_sample(dataset.classes, _SURVEYED, rng)
