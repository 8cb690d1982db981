"""Presets, and the recipe: everything that is decided before a model is fitted."""

from collections.abc import Callable
from dataclasses import dataclass

from limner_exporter.choosing.survey import Sampler, Survey, random_sample
from limner_exporter.datasets import Dataset
from limner_exporter.features.feature_map import Choice
from limner_exporter.head.geometry import Layout
from limner_exporter.head.signs import Sign
from limner_exporter.options import Options, Vote
from limner_exporter.views.views import Views


@dataclass(frozen=True)
class Preset:
    """A feature map's settings and a head's. Nothing asks which preset it is in."""

    choose: Callable[[Survey, Options], Choice]
    views: Callable[[Dataset, Choice, Options], Views]
    layout: Layout
    vote: Vote = "weighted"
    regularisations: tuple[float, ...] = (0.1, 0.01, 1.0)  # to try; the usual best comes first
    signs: tuple[Sign, ...] = tuple(Sign)
    sample: Sampler = random_sample  # the images that `choose` goes by


@dataclass(frozen=True)
class Recipe:
    preset: Preset
    choice: Choice
    options: Options

    @property
    def vote(self) -> Vote:
        return self.options.vote or self.preset.vote
