"""Compares framings and cell sizes by the leave-one-out loss of a small, exact model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy.linalg

from limner.arrays import Doubles, Pixels
from limner.errors import InvalidInputError
from limner.images.framing import Framing
from limner.images.preparing import prepare
from limner_exporter.choosing.survey import Survey
from limner_exporter.fitting.axes import Principal, unit
from limner_exporter.fitting.calibrating import fit_sharpness
from limner_exporter.fitting.geometry import feature_runner
from limner_exporter.fitting.ridge import mutual_kernel
from limner_exporter.graph.head import Prototypes
from limner_exporter.progress import stage
from limner_exporter.recipe import PRESETS, Recipe

Mode = Literal["object", "scene"]

MAX_GRID = 16  # cells along a side
_SIDES = (32, 48, 64)
_CLASSIC_SIDE, _CLASSIC_CELL = 28, 4
_FILL = 0.86  # leaves room to shift and tilt an object that is framed anew
_MIN_IMAGES = 20  # fewer cannot tell one candidate from another


@dataclass(frozen=True)
class Overrides:
    """The choices that the user has made already."""

    size: tuple[int, int] | None = None  # height, width
    cell: int | None = None
    colour: bool | None = None
    framing: Mode | None = None
    smooth: float | None = None


def choose(recipe: Recipe, survey: Survey, given: Overrides) -> Recipe:
    """Fills in the recipe's framing, cell and smoothing."""
    if recipe.preset.is_classic:
        size = given.size or (_CLASSIC_SIDE, _CLASSIC_SIDE)
        given = replace(
            given, size=size, cell=given.cell or _CLASSIC_CELL, colour=False, smooth=recipe.smooth
        )
    modes: list[Mode] = ["object", "scene"] if survey.shows_objects else ["scene"]
    modes = [given.framing] if given.framing else modes
    colour = survey.has_colour if given.colour is None else given.colour
    candidates = [
        replace(recipe, framing=_framing(survey, mode, size, colour), cell=cell)
        for mode in modes
        for size in _sizes(survey, given)
        for cell in _cells(size, given.cell)
    ]
    if (
        len(candidates) == 1
        or len(survey.classes) < _MIN_IMAGES
        or not 1 < survey.classes.max() + 1 < len(survey.classes)
    ):
        return candidates[0]
    judge = _Judge(survey)
    best = judge.best(stage("Choosing the settings", candidates))
    if colour and given.colour is None:
        grey = replace(best, framing=replace(best.framing, colour=False))
        best = judge.best([best, grey])
    if given.smooth is None:
        best = judge.best(
            [best, replace(best, smooth=min(best.framing.height, best.framing.width) / 32)]
        )
    return best


def _framing(survey: Survey, mode: Mode, size: tuple[int, int], colour: bool) -> Framing:
    if mode == "scene":
        return Framing(mode, *size, colour)
    is_native = survey.is_uniform and size == (survey.height, survey.width)
    fill = round(max(survey.span, 0.6), 3) if is_native else _FILL
    return Framing(mode, *size, colour, survey.background, fill)


def _sizes(survey: Survey, given: Overrides) -> list[tuple[int, int]]:
    """The likeliest first. None is much larger than the pictures themselves."""
    if given.size:
        return [given.size]
    native = survey.height, survey.width
    side, step = (survey.height * survey.width) ** 0.5, given.cell or 8
    stretch = float(np.clip(survey.width / survey.height, 1 / 4, 4)) ** 0.5

    def sized(side: float) -> tuple[int, int]:
        return step * max(2, round(side / stretch / step)), step * max(
            2, round(side * stretch / step)
        )

    sizes = [sized(candidate) for candidate in _SIDES if candidate <= side * 1.1] or [
        sized(max(side, 16))
    ]
    if survey.is_uniform and 16 <= side <= 40 and not any(n % (given.cell or 4) for n in native):
        sizes = [native]  # such images are used as they are, which is the fastest path
    return list(dict.fromkeys(sizes))


def _cells(size: tuple[int, int], given: int | None) -> list[int]:
    """Those that tile the frame; the one that makes a grid nearest 7 x 7 comes first."""
    tiling = [
        c
        for c in range(1, min(size) + 1)
        if not (size[0] % c or size[1] % c) and max(size) <= MAX_GRID * c
    ]
    if not tiling or (given and given not in tiling):
        raise InvalidInputError(
            f"cells must divide {size[0]} x {size[1]} into at most {MAX_GRID} cells a side; "
            f"change --size, or give --cell one of: {', '.join(map(str, tiling)) or 'none'}"
        )
    if given:
        return [given]
    side = (size[0] * size[1]) ** 0.5
    useful = [cell for cell in tiling if cell >= 3 and 1.5 <= side / cell <= 9] or tiling[:1]
    return sorted(useful, key=lambda cell: abs(np.log(side / cell / 7)))


class _Judge:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._framed: dict[Framing, Pixels] = {}
        self._has_twin = np.bincount(survey.classes)[survey.classes] > 1

    def best(self, candidates: Iterable[Recipe]) -> Recipe:
        """The first, unless another beats it by more than chance.

        A small sample favours coarse cells more than the whole set will, so the larger the whole
        set, the clearer a challenger's lead must be.
        """
        (first, baseline), *others = self._scored(candidates)
        errors_needed = 1 + np.log(self._survey.total / len(self._survey.classes))

        def lead(losses: Doubles) -> float:
            gains = baseline - losses
            return float(gains.mean() - errors_needed * gains.std() / np.sqrt(len(gains)))

        winners = [
            (losses.mean(), place) for place, (_, losses) in enumerate(others) if lead(losses) > 0
        ]
        return others[min(winners)[1]][0] if winners else first

    def _scored(self, candidates: Iterable[Recipe]) -> Iterator[tuple[Recipe, Doubles]]:
        for recipe in candidates:
            if recipe.framing not in self._framed:
                self._framed = {
                    recipe.framing: prepare(self._survey.pictures, recipe.framing).framed
                }
            yield recipe, self._losses(replace(recipe, preset=PRESETS["balanced"]))

    def _losses(self, recipe: Recipe) -> Doubles:
        """Kernel ridge regression with each image as a prototype, left out in closed form."""
        features, classes = (
            feature_runner(recipe)(self._framed[recipe.framing]),
            self._survey.classes,
        )
        principal = Principal.of(features, 200)
        z = unit((features - principal.mean) @ principal.whitening)
        kernel = mutual_kernel(Prototypes(z.T, classes, bias=1, epsilon=1, are_unit=True))
        kernel[np.diag_indices_from(kernel)] += 0.1
        inverse = scipy.linalg.inv(kernel, assume_a="pos", check_finite=False)
        targets = np.eye(classes.max() + 1, dtype=np.float32)[classes]
        left_out = targets - inverse @ targets / inverse.diagonal()[:, None]
        return fit_sharpness(left_out[self._has_twin], classes[self._has_twin])[1]
