"""One figure that shows why an image got its answer."""

import textwrap
from collections.abc import Sequence

import numpy as np
import scipy.ndimage
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limner.drawing.outline import outline
from limner.drawing.style import (
    AGAINST,
    EVIDENCE,
    FAINT,
    FOR,
    INK,
    MUTED,
    frame_only,
    short,
    show_picture,
    styled_figure,
)
from limner.images.framing import Framing
from limner.images.preparing import read_picture
from limner.images.sources import ImageSource
from limner.results.explanation import Explanation, PrototypeMatch
from limner.results.words import headline, in_words

_WIDTH, _MARGIN, _PANEL = 12.0, 0.45, 2.3  # inches
_MAPS_A_ROW = 13
_PREVIEW = Framing("scene", 100, 100, colour=True)


class _Page:
    """Places things in inches from the top left."""

    def __init__(self, figure: Figure) -> None:
        self._figure, self._height = figure, figure.get_figheight()

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        bottom = 1 - (top + height) / self._height
        return self._figure.add_axes((left / _WIDTH, bottom, width / _WIDTH, height / self._height))

    def text(
        self,
        left: float,
        top: float,
        text: str,
        size: float = 9,
        colour: str = MUTED,
        bold: bool = False,
    ) -> None:
        weight = "bold" if bold else "normal"
        self._figure.text(
            left / _WIDTH,
            1 - top / self._height,
            text,
            size=size,
            color=colour,
            weight=weight,
            va="top",
        )

    def heading(self, left: float, top: float, text: str) -> None:
        self.text(left, top, text, 10.5, INK, bold=True)


def draw_explanation(explanation: Explanation, image: ImageSource, output: str) -> None:
    maps_height = 1.2 * -(-len(explanation.detectors) // _MAPS_A_ROW)
    with styled_figure(_WIDTH, 6.95 + maps_height, output) as figure:
        page = _Page(figure)
        page.text(_MARGIN, 0.3, short(headline(explanation), 60), 20, INK, bold=True)
        page.text(_MARGIN, 0.76, textwrap.fill(in_words(explanation), 150, max_lines=2), 10)

        titles = "The input", "As the model saw it", "Evidence, by cell", "Probabilities"
        lefts = [_MARGIN + 2.65 * place for place in range(4)]
        for left, title in zip(lefts, titles, strict=True):
            page.heading(left, 1.3, title)
        original, framed, evidence = (page.axes(left, 1.57, _PANEL, _PANEL) for left in lefts[:3])
        picture = read_picture(image, _PREVIEW)
        show_picture(
            original, np.asarray(picture), "nearest" if max(picture.size) < 100 else "auto"
        )
        show_picture(framed, explanation.framed)
        _draw_evidence(evidence, explanation)
        page.text(lefts[2], 4.12, f"■ {short(explanation.prediction.best_guess, 14)}", colour=FOR)
        page.text(lefts[2] + 1.2, 4.12, f"■ {short(explanation.runner_up, 14)}", colour=AGAINST)
        _draw_probabilities(page.axes(lefts[3] + 1.15, 1.57, 2.0, _PANEL), explanation)

        page.heading(_MARGIN, 4.35, "Where each detector fired")
        _draw_maps(page, 4.63, explanation)
        top = 4.8 + maps_height
        page.heading(_MARGIN, top, "Nearest prototypes of the two leading classes")
        _draw_prototypes(page, _MARGIN, top + 0.3, explanation.look_alikes, explanation)
        page.heading(8.08, top, "Prototypes that added most to the lead")
        _draw_prototypes(page, 8.08, top + 0.3, explanation.deciders, explanation)


def _draw_evidence(axes: Axes, explanation: Explanation) -> None:
    by_cell = explanation.evidence.sum(axis=0)
    rows, columns = by_cell.shape
    cell_height, cell_width = np.divide(explanation.framed.shape[:2], by_cell.shape)
    extent, reach = (0.5, columns + 0.5, rows + 0.5, 0.5), np.abs(by_cell).max() + 1e-12
    axes.imshow(by_cell, cmap=EVIDENCE, vmin=-reach, vmax=reach, extent=extent)
    lines = scipy.ndimage.maximum_filter(outline(explanation.framed), 2)
    axes.imshow(
        np.dstack([np.full_like(lines, 30)] * 3 + [lines]), extent=extent, interpolation="bilinear"
    )
    frame_only(axes)
    axes.set(
        xticks=range(1, columns + 1), yticks=range(1, rows + 1), aspect=cell_height / cell_width
    )
    axes.tick_params(length=0, labelsize=7)


def _draw_probabilities(axes: Axes, explanation: Explanation) -> None:
    labels, probabilities = zip(*explanation.prediction.top[:6], strict=True)
    bars = axes.barh(range(len(labels)), probabilities, 0.62, color=[FOR, AGAINST, *[FAINT] * 4])
    axes.bar_label(bars, [f"{p:.1%}" for p in probabilities], padding=4, color=MUTED)
    axes.set(xlim=(0, 1.3), ylim=(5.5, -0.5), xticks=[])
    axes.set_yticks(range(len(labels)), [short(label, 16) for label in labels], color=INK)
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)


def _draw_maps(page: _Page, top: float, explanation: Explanation) -> None:
    step = (_WIDTH - 2 * _MARGIN + 0.08) / _MAPS_A_ROW
    for place, (name, responses) in enumerate(
        zip(explanation.detectors, explanation.map_pictures(), strict=True)
    ):
        row, column = divmod(place, _MAPS_A_ROW)
        axes = page.axes(_MARGIN + column * step, top + row * 1.2, step - 0.08, step - 0.08)
        axes.imshow(responses, cmap="magma", vmin=0, vmax=255)
        frame_only(axes)
        axes.set_xlabel(textwrap.fill(name, 15), size=7)


def _draw_prototypes(
    page: _Page,
    left: float,
    top: float,
    matches: Sequence[PrototypeMatch],
    explanation: Explanation,
) -> None:
    colours = {explanation.prediction.best_guess: FOR, explanation.runner_up: AGAINST}
    for place, match in enumerate(matches):
        axes = page.axes(left + 1.2 * place, top, 1.07, 1.07)
        if match.picture is None:
            axes.text(
                0.5,
                0.5,
                f"no. {match.prototype}\n(no picture)",
                ha="center",
                va="center",
                color=MUTED,
            )
            frame_only(axes)
        else:
            show_picture(axes, match.picture)
        page.text(
            left + 1.2 * place,
            top + 1.14,
            short(match.label, 15),
            colour=colours.get(match.label, INK),
        )
        page.text(
            left + 1.2 * place,
            top + 1.32,
            f"kernel {match.kernel:.2f}\nvote {match.vote:+.2f}",
            7.5,
        )
