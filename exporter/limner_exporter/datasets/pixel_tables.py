"""Tables that hold the pictures themselves: a pixel a column, or all of them in one cell."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner_exporter.datasets.cells import SEVERAL, Row, is_number
from limner_exporter.errors import DataError

MIN_PIXELS = 64
_NUMBERED = re.compile(r"[a-z_ .]*\d+([x_]\d+)?", re.I)  # pixel7, p_7, 7 or 1x7
_NUMBERS = re.compile(rf"\[?\s*([\d.]+[\s,{SEVERAL}]+){{{MIN_PIXELS - 1}}}")
_SEPARATORS = str.maketrans(f"[],{SEVERAL}", "    ")


def holds_pixels(cells: list[str]) -> bool:
    is_wide = sum(map(is_number, cells)) >= MIN_PIXELS and not _is_header(cells)
    return is_wide or any(map(_NUMBERS.match, cells))


def read_pixel_rows(
    path: Path, rows: Iterator[Row]
) -> tuple[list[str] | None, list[Row], NDArray[Any]]:
    """The header, the rows without their pixels, and the pictures. Some row
    must hold pixels."""
    header, first = None, next(rows)
    while not holds_pixels(first[1]):
        header, first = first[1] if sum(map(bool, first[1])) > 1 else header, next(rows)
    places = _places(header, first[1])
    others = sorted(set(range(len(first[1]))) - set(places))
    body: list[Row] = []
    pixels: list[NDArray[Any]] = []
    for line, cells in chain([first], rows):
        if cells != header:
            pixels.append(_numbers(path, line, cells, places, len(pixels[0]) if pixels else 0))
            body.append((line, [cells[place] if place < len(cells) else "" for place in others]))
    flat, titles = np.stack(pixels), header and [(header + [""] * len(first[1]))[p] for p in others]
    if not _sides(flat.shape[1]) and _sides(flat.shape[1] - 1):
        labels, flat = _peeled(flat)
        body = [
            (line, [*cells, f"{label:g}"])
            for (line, cells), label in zip(body, labels, strict=True)
        ]
        titles = titles and [*titles, "label"]
    return titles, body, as_pictures(path, flat)


def as_pictures(path: Path, flat: NDArray[Any]) -> NDArray[Any]:
    """Square pictures from rows of pixels."""
    if not (sides := _sides(flat.shape[1])):
        raise DataError(
            f"the rows of {path} have {flat.shape[1]} pixels, which make no square picture; "
            "save an .npz of images shaped [count, height, width], and labels"
        )
    if flat.min(initial=0) >= 0 and 63 < flat.max(initial=0) <= 255:
        flat = (np.rint(flat) if flat.dtype.kind == "f" else flat).astype(np.uint8)
    side, channels = sides
    if channels == 1:
        return flat.reshape(-1, side, side)
    orders = flat.reshape(-1, side, side, 3), flat.reshape(-1, 3, side, side).transpose(0, 2, 3, 1)
    return min(orders, key=_roughness)


def _is_header(cells: list[str]) -> bool:
    numbered = [cell for cell in cells if _NUMBERED.fullmatch(cell)]
    numbers = [int(cell) for cell in numbered if cell.isdecimal()]
    if len(numbers) >= MIN_PIXELS:
        return bool((np.diff(sorted(numbers)) == 1).all())
    return len(numbered) >= MIN_PIXELS and len(numbers) < len(numbered) / 2


def _places(header: list[str] | None, cells: list[str]) -> list[int]:
    if in_one := [place for place, cell in enumerate(cells) if _NUMBERS.match(cell)]:
        return in_one[:1]
    if header and _is_header(header):
        numbers = {
            place: list(map(int, re.findall(r"\d+", title)))
            for place, title in enumerate(header)
            if _NUMBERED.fullmatch(title) and not title.startswith("Unnamed")
        }
        return sorted(numbers, key=numbers.__getitem__)  # some tools put pixel10 before pixel2
    return [place for place, cell in enumerate(cells) if is_number(cell)]


def _numbers(
    path: Path, line: int, cells: list[str], places: list[int], count: int
) -> NDArray[Any]:
    try:
        texts: Iterable[str] = map(cells.__getitem__, places)
        if len(places) == 1:
            texts = cells[places[0]].translate(_SEPARATORS).split()
        return np.array(list(texts), np.float32).reshape(count or -1)
    except (ValueError, IndexError):
        raise DataError(
            f"{path}, line {line}: a pixel is missing, or is not a number like 128 or 0.5"
        ) from None


def _sides(count: int) -> tuple[int, int] | None:
    """The side and the channels of a square picture of so many samples."""
    fits = ((math.isqrt(count // channels), channels) for channels in (1, 3))
    return next(((side, channels) for side, channels in fits if side**2 * channels == count), None)


def _peeled(flat: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The labels are at the end that is less like its neighbour."""
    first, last = np.abs(flat[:, [0, -1]] - flat[:, [1, -2]]).mean(axis=0)
    return (flat[:, 0], flat[:, 1:]) if first >= last else (flat[:, -1], flat[:, :-1])


def _roughness(pictures: NDArray[Any]) -> float:
    """Read in the wrong order of channels, a picture is striped."""
    some = pictures[:100].astype(np.float32)
    return float(sum(np.abs(np.diff(some, axis=axis)).mean() for axis in (1, 2)))
