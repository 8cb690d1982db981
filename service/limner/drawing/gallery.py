"""Draws a model's prototypes, a row a class."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageOps

from limner.arrays import Indices, Pixels
from limner.drawing.colours import INK, MUTED
from limner.drawing.style import show_picture, styled_figure, wrapped
from limner.model.file import ModelFile
from limner.outputs import FilePath

_MOST_ROWS = 200
_SHEET_WIDTH, _GAP = 1280, 4  # pixels
_A_ROW, _PHOTOS_A_ROW, _PHOTO_SIDE = 20, 10, 96
_WIDTH, _LABELS_WIDTH, _TITLE_HEIGHT = 12, 2.2, 0.9  # inches


def draw_gallery(file: ModelFile, pictures: Mapping[int, Pixels], output: FilePath) -> None:
    """`pictures` are by prototype, and some may be missing."""
    card = file.card
    a_row = _PHOTOS_A_ROW if card.framing.width >= _PHOTO_SIDE else _A_ROW
    classes = np.split(np.arange(sum(card.prototypes)), np.cumsum(card.prototypes)[:-1])
    at_hand = list(pictures)
    rows = [_row(pictures, np.intersect1d(own, at_hand), a_row) for own in classes[:_MOST_ROWS]]
    side = _SHEET_WIDTH // a_row
    height = len(rows) * (_WIDTH - _LABELS_WIDTH) / a_row + _TITLE_HEIGHT
    with styled_figure(_WIDTH, height, output, layout="constrained") as figure:
        axes = figure.add_subplot()
        show_picture(axes, _sheet(rows, side))
        axes.spines[:].set_visible(False)
        names = [
            f"{wrapped(label, 24, 3)} ({count})"
            for label, count in zip(card.labels[: len(rows)], card.prototypes, strict=False)
        ]
        axes.set_yticks((np.arange(len(rows)) + 0.5) * side, names, color=INK)
        axes.tick_params(length=0)
        title = f"{wrapped(file.name, 60, 1)}: {sum(card.prototypes):,} prototypes"
        axes.set_title(title, loc="left", weight="bold", pad=22)
        which = "each class" if len(rows) == len(classes) else f"the first {len(rows)} classes"
        note = (
            "A prototype is a typical example of a class, shown by its nearest training picture. "
            f"Here are up to {a_row} of {which}; the total is in brackets."
        )
        axes.annotate(note, (0, 1), (0, 7), "axes fraction", "offset points", color=MUTED, size=8.5)


def _row(pictures: Mapping[int, Pixels], prototypes: Indices, most: int) -> list[Pixels]:
    """Several prototypes may have one picture, which is shown once."""
    distinct: dict[bytes, Pixels] = {}
    for prototype in np.random.default_rng(0).permutation(prototypes).tolist():
        picture = pictures[prototype]
        distinct[picture.tobytes()] = picture
        if len(distinct) == most:
            break
    return list(distinct.values())


def _sheet(rows: list[list[Pixels]], side: int) -> Pixels:
    sheet = Image.new("RGB", (_SHEET_WIDTH, len(rows) * side), "white")
    for row, pictures in enumerate(rows):
        for column, pixels in enumerate(pictures):
            tile = ImageOps.contain(Image.fromarray(pixels), (side - _GAP, side - _GAP))
            sheet.paste(tile, (column * side, row * side + (side - tile.height) // 2))
    return np.asarray(sheet)
