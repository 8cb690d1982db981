"""The framings, sizes and cells that suit a data set, the likeliest first."""

from collections.abc import Sequence

import numpy as np

from limner.errors import InvalidInputError
from limner.images.framing import Framing
from limner_exporter.choosing.survey import Survey
from limner_exporter.options import Mode, Options

MAX_GRID = 16  # cells along a side
_SIDES: tuple[float, ...] = (32, 48, 64)
_FILL = 0.86  # leaves room to shift and tilt an object that is framed anew
_LEAST_FILL = 0.6


def framings(survey: Survey, given: Options, sizes: Sequence[tuple[int, int]]) -> list[Framing]:
    modes: list[Mode] = ["object", "scene"] if survey.shows_objects else ["scene"]
    colour = survey.has_colour if given.colour is None else given.colour
    return [
        _framing(survey, mode, size, colour)
        for mode in ([given.framing] if given.framing else modes)
        for size in sizes
    ]


def _framing(survey: Survey, mode: Mode, size: tuple[int, int], colour: bool) -> Framing:
    if mode == "scene":
        return Framing(mode, *size, colour, bits=survey.bits, quick=True)
    is_native = survey.is_uniform and size == (survey.height, survey.width)
    fill = round(max(survey.span, _LEAST_FILL), 3) if is_native else _FILL
    return Framing(mode, *size, colour, survey.background, fill, bits=survey.bits, quick=True)


def sizes(survey: Survey, given: Options) -> list[tuple[int, int]]:
    """The likeliest first. None is much larger than the pictures themselves."""
    if given.size:
        return [given.size]
    native, step = (survey.height, survey.width), given.cell or 8
    sides = [side for side in _SIDES if survey.allows_side(side)] or [max(survey.side, 16)]
    scaled = [sized(survey, side, step) for side in sides]
    is_small = survey.is_uniform and 16 <= survey.side <= 40
    if is_small and not any(n % (given.cell or 4) for n in native):
        scaled = [native]  # such images are used as they are, which is the fastest path
    return list(dict.fromkeys(scaled))


def sized(survey: Survey, side: float, step: int) -> tuple[int, int]:
    """A frame of about side² pixels, shaped like the pictures, in whole steps."""
    stretch = float(np.clip(survey.width / survey.height, 1 / 4, 4)) ** 0.5
    height, width = (step * max(2, round(n / step)) for n in (side / stretch, side * stretch))
    return height, width


def cells(size: tuple[int, int], given: int | None) -> list[int]:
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
