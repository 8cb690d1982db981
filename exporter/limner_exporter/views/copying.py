"""Views for feature maps that are cheap enough to run on many copies."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from limner.arrays import Indices, Pixels
from limner_exporter.datasets import Dataset
from limner_exporter.features.feature_map import Choice
from limner_exporter.loading import frame_dataset
from limner_exporter.options import Options
from limner_exporter.provenance import digests_of
from limner_exporter.views.perturbing import Perturbation, perturb, turned
from limner_exporter.views.views import Copier, Streamed, Views

_ENOUGH_VIEWS = 50_000
_MOST_COPIES = {"object": 20, "scene": 12}  # more gained nothing on held-out images
_COPIES_AT_USUAL_STRENGTH = 9
_MOST_MIRRORED = 0.8  # of the copies
_MOST_STORED_BYTES = 200 * 2**20


def perturbed_views(dataset: Dataset, choice: Choice, options: Options, fewest: int) -> Views:
    """Fewer images get more copies each, and none gets fewer than `fewest`."""
    framed, readable = frame_dataset(dataset, choice.feature_map.framing)
    most = _MOST_COPIES[choice.feature_map.framing.mode]
    copies = max(fewest, min(most, _ENOUGH_VIEWS // max(1, len(framed)) - 1))
    return _views(framed, readable, choice, options, copies, partial(_perturbed, choice))


def symmetric_views(dataset: Dataset, choice: Choice, options: Options) -> Views:
    """The only copies are the mirror images and quarter turns that were asked for."""
    framed, readable = frame_dataset(dataset, choice.feature_map.framing)

    def copier(images: Pixels, copies: int, rng: np.random.Generator) -> Iterator[Pixels]:
        for is_flipped, quarters in symmetries(choice)[:copies]:
            yield turned(images, choice.feature_map.framing, quarters, is_flipped)

    return _views(framed, readable, choice, options, len(symmetries(choice)), copier)


def symmetries(choice: Choice) -> list[tuple[bool, int]]:
    """Each flip and number of quarter turns that keeps an image's class, bar doing nothing."""
    flips, turns = (False, True)[: 1 + choice.mirror], range(4 if choice.rotate else 1)
    return [(is_flipped, quarters) for quarters in turns for is_flipped in flips][1:]


def _perturbed(
    choice: Choice, images: Pixels, copies: int, rng: np.random.Generator
) -> Iterator[Pixels]:
    framing = choice.feature_map.framing
    for _ in range(copies):
        mirrored = min(_MOST_MIRRORED, (1 + copies) / (2 * copies)) * choice.mirror
        # Many copies mean few images: then they must also stand in for unseen shapes.
        strength = max(1, copies / _COPIES_AT_USUAL_STRENGTH) if framing.mode == "object" else 1
        yield perturb(images, framing, Perturbation(mirrored, choice.rotate, strength), rng)


def _views(
    framed: Pixels, readable: Indices, choice: Choice, options: Options, copies: int, copier: Copier
) -> Views:
    """Fitting passes over the views many times, so they are stored if they are few enough."""
    feature_map, runner = choice.feature_map, choice.feature_map.runner(options.provider)
    samples = framed.reshape(len(framed), math.prod(feature_map.framing.shape))
    least_contrast = float(np.ptp(samples, axis=1).min(initial=255))
    facts = feature_map, readable, digests_of(framed), least_contrast, copies
    views = Streamed(*facts, framed, copier, runner, options.seed)
    width = runner(np.zeros((1, *feature_map.framing.shape), np.uint8)).shape[1]
    is_small = 2 * width * len(framed) * (1 + copies) <= _MOST_STORED_BYTES
    return views.stored(width) if is_small else views
