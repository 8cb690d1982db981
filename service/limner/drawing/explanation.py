"""One figure that shows why an image got its answer."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from limner.arrays import Pixels
from limner.drawing.colours import (
    AGAINST,
    FAINT,
    FOR,
    INK,
    MARK,
    MUTED,
    evidence_picture,
    heat_pictures,
)
from limner.drawing.style import show_picture, styled_figure, wrapped
from limner.images.framing import Framing
from limner.images.preparing import read_picture
from limner.images.sources import ImageSource
from limner.outputs import FilePath
from limner.results.explanation import Explanation
from limner.results.words import headline, in_words, ranking, shelves, why_no_pictures

# In inches.
_WIDTH, _MARGIN, _PANEL, _PANEL_STEP = 12.0, 0.45, 2.3, 2.65
_PROTOTYPE, _PROTOTYPE_STEP, _SHELF_STEP = 1.07, 1.17, 3.84
_HEADER_HEIGHT, _OVERVIEW_HEIGHT, _SHELVES_HEIGHT = 1.4, 3.4, 2.3
_NOTE_HEIGHT, _MAP_HEIGHT = 0.8, 1.2

_MAPS_A_ROW, _CLASSES_SHOWN = 13, 5
_PREVIEW = Framing("scene", 100, 100, colour=True)


class _Page:
    """Places things in inches from the top left."""

    def __init__(self, figure: Figure) -> None:
        self._figure, self._height = figure, figure.get_figheight()

    def picture(self, left: float, top: float, side: float, pixels: Pixels) -> Axes:
        bottom, height = 1 - (top + side) / self._height, side / self._height
        axes = self._figure.add_axes((left / _WIDTH, bottom, side / _WIDTH, height), anchor="NW")
        show_picture(axes, pixels)
        return axes

    def text(
        self, left: float, top: float, text: str, size: float = 9, colour: str = MUTED, **style: str
    ) -> None:
        place = left / _WIDTH, 1 - top / self._height
        self._figure.text(*place, text, dict(style), size=size, color=colour, va="top")

    def heading(self, left: float, top: float, text: str, size: float = 10.5) -> None:
        self.text(left, top, text, size, INK, weight="bold")

    def bar(self, left: float, top: float, width: float, colour: str) -> None:
        place = left / _WIDTH, 1 - top / self._height
        size = width / _WIDTH, -0.06 / self._height
        self._figure.add_artist(Rectangle(place, *size, color=colour, linewidth=0))


def draw_explanation(
    explanation: Explanation, image: ImageSource, output: FilePath, is_served: bool
) -> None:
    original = np.asarray(read_picture(image, _PREVIEW))
    map_rows = -(-len(explanation.detectors) // _MAPS_A_ROW) * explanation.has_named_detectors
    shelves_top = _HEADER_HEIGHT + _OVERVIEW_HEIGHT
    maps_top = shelves_top + (_SHELVES_HEIGHT if shelves(explanation) else _NOTE_HEIGHT)
    footer_top = maps_top + (0.55 + map_rows * _MAP_HEIGHT if map_rows else 0)
    with styled_figure(_WIDTH, footer_top + 0.4, output) as figure:
        page = _Page(figure)
        page.heading(_MARGIN, 0.3, wrapped(headline(explanation), 60, 1), 20)
        page.text(_MARGIN, 0.76, textwrap.fill(in_words(explanation), 150, max_lines=3), 10)
        _draw_overview(page, _HEADER_HEIGHT, explanation, original)
        _draw_shelves(page, shelves_top, explanation, is_served)
        if map_rows:
            _draw_maps(page, maps_top, explanation)
        page.text(_MARGIN, footer_top + 0.05, "For the numbers, add --json.", 8)


def _draw_overview(page: _Page, top: float, explanation: Explanation, original: Pixels) -> None:
    lefts = [_MARGIN + _PANEL_STEP * place for place in range(4)]
    panels = {
        "The input": original,
        "As the model saw it": explanation.framed,
        "Where the evidence is": evidence_picture(explanation),
    }
    for left, (title, pixels) in zip(lefts, panels.items(), strict=False):
        page.heading(left, top, title)
        axes = page.picture(left, top + 0.27, _PANEL, pixels)
        if left != lefts[0]:
            _mark_cell(axes, explanation)
    legend = [
        (f"■ for {wrapped(explanation.prediction.best_guess, 60, 1)}", FOR),
        (f"■ for {wrapped(explanation.runner_up, 60, 1)}", AGAINST),
        *[("□ counts most", MARK)] * (explanation.strongest() is not None),
    ]
    for place, (text, colour) in enumerate(legend):
        page.text(lefts[2], top + _PANEL + 0.36 + 0.17 * place, text, colour=colour)
    _draw_ranking(page, lefts[3], top, explanation)


def _draw_ranking(page: _Page, left: float, top: float, explanation: Explanation) -> None:
    title, classes = ranking(explanation, _CLASSES_SHOWN)
    page.heading(left, top, title)
    width, colours = _WIDTH - _MARGIN - left, [FOR, AGAINST, *[MUTED] * _CLASSES_SHOWN]
    for place, (label, probability) in enumerate(classes):
        name, row_top = wrapped(label, 36, 2), top + 0.3 + 0.47 * place
        page.text(left, row_top, name, colour=INK)
        if probability is not None:
            page.text(left + width, row_top, f"{probability:.1%}", ha="right")
            bar_top = row_top + 0.18 + 0.15 * name.count("\n")
            page.bar(left, bar_top, width, FAINT)
            page.bar(left, bar_top, width * probability, colours[place])


def _draw_shelves(page: _Page, top: float, explanation: Explanation, is_served: bool) -> None:
    page.heading(_MARGIN, top, "The training pictures behind it")
    if not (groups := shelves(explanation)):
        page.text(_MARGIN, top + 0.27, textwrap.fill(why_no_pictures(is_served), 165))
    for number, (title, matches) in enumerate(groups):
        page.text(_MARGIN + _SHELF_STEP * number, top + 0.27, title)
        for place, match in enumerate(matches):
            left = _MARGIN + _SHELF_STEP * number + _PROTOTYPE_STEP * place
            if match.picture is None:
                page.text(left, top + 0.95, "not in the data")
            else:
                page.picture(left, top + 0.5, _PROTOTYPE, match.picture)
            page.text(left, top + 0.57 + _PROTOTYPE, wrapped(match.label, 17, 3), 8, INK)


def _draw_maps(page: _Page, top: float, explanation: Explanation) -> None:
    page.heading(_MARGIN, top, "What the model looks for")
    page.text(_MARGIN, top + 0.27, "Each detector lights up where it finds its pattern.")
    step, spot = (_WIDTH - 2 * _MARGIN + 0.08) / _MAPS_A_ROW, explanation.strongest()
    for place, responses in enumerate(heat_pictures(explanation.maps)):
        row, column = divmod(place, _MAPS_A_ROW)
        left, row_top = _MARGIN + column * step, top + 0.52 + row * _MAP_HEIGHT
        axes = page.picture(left, row_top, step - 0.08, responses)
        axes.set_xlabel(textwrap.fill(explanation.detectors[place], 15), size=7)
        if spot and place == spot.detector:
            axes.spines[:].set(color=MARK, linewidth=2.5)
            axes.xaxis.label.set(color=MARK, weight="bold")
            _mark_cell(axes, explanation)


def _mark_cell(axes: Axes, explanation: Explanation) -> None:
    if spot := explanation.strongest():
        height, width = np.divide(1, explanation.evidence.shape[1:])
        box = Rectangle((spot.column * width, 1 - spot.row * height), width, -height, fill=False)
        halo = withStroke(linewidth=3.5, foreground="white")
        box.set(color=MARK, linewidth=1.8, path_effects=[halo], transform=axes.transAxes)
        axes.add_patch(box).set(clip_on=False, zorder=3)
