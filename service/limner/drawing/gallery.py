"""Draws a model's prototypes, a row a class."""

import numpy as np

from limner.arrays import Pixels
from limner.drawing.style import INK, MUTED, short, show_picture, styled_figure
from limner.model.file import ModelFile

_A_ROW, _MOST_ROWS, _GAP = 20, 200, 2


def draw_gallery(file: ModelFile, pictures: Pixels, output: str) -> None:
    card = file.card
    classes = np.split(pictures, np.cumsum(card.prototypes)[:-1])[:_MOST_ROWS]
    height, width = card.framing.height + _GAP, card.framing.width + _GAP
    sheet = np.full((len(classes), _A_ROW, height, width, *pictures.shape[3:]), 255, np.uint8)
    for row, own in enumerate(classes):
        shown = own[np.linspace(0, len(own) - 1, min(len(own), _A_ROW)).astype(int)]
        sheet[row, : len(shown), :-_GAP, :-_GAP] = shown
    sheet = sheet.swapaxes(1, 2).reshape(len(classes) * height, _A_ROW * width, *pictures.shape[3:])

    rows_height = len(classes) * 0.48 * min(2, height / width)
    with styled_figure(12, rows_height + 0.8, output, layout="constrained") as figure:
        axes = figure.add_subplot()
        show_picture(axes, sheet)
        axes.spines[:].set_visible(False)
        names = [
            f"{short(label)} ({len(own)})" for label, own in zip(card.labels, classes, strict=False)
        ]
        axes.set_yticks((np.arange(len(classes)) + 0.5) * height, names, color=INK)
        axes.tick_params(length=0)
        axes.set_title(f"{file.name}: {len(pictures)} prototypes", loc="left", weight="bold")
        axes.set_title(
            f"up to {_A_ROW} each of {len(classes)} of {len(card.labels)} classes",
            loc="right",
            color=MUTED,
            size=9,
        )
