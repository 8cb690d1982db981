"""The colours of every figure, and an explanation's arrays as pictures in them."""

import numpy as np
from PIL import Image, ImageColor

from limner.arrays import Floats, Pixels
from limner.results.explanation import Explanation

INK, MUTED, FAINT = "#1d2430", "#667085", "#c9ced6"
FOR, AGAINST, MARK = "#0f766e", "#c2410c", "#7c3aed"

_HEAT = "#0a081e", "#731e82", "#f05f5a", "#fcf0b4"
_EVIDENCE = "#f0783c", "white", "#1fb5a5"  # lighter than AGAINST and FOR, as they tint a picture
_SIDE = 224  # at least, so that each cell is a whole number of pixels to the eye
_DARKEST = 0.6  # of white, for the picture under the tint


def evidence_picture(explanation: Explanation) -> Pixels:
    """The framed image in pale grey, with each cell tinted by its evidence."""
    grey = Image.fromarray(explanation.framed).convert("L")
    zoom = -(-_SIDE // max(grey.size))
    size = grey.width * zoom, grey.height * zoom
    pale = _DARKEST + (1 - _DARKEST) / 255 * np.asarray(grey.resize(size))
    by_cell = explanation.evidence.sum(axis=0)
    tints = _coloured(0.5 + 0.5 * by_cell / (np.abs(by_cell).max() + 1e-12), _EVIDENCE)
    tints = np.asarray(Image.fromarray(tints).resize(size, Image.Resampling.NEAREST))
    tinted: Pixels = (tints * pale[..., None]).astype(np.uint8)
    return tinted


def heat_pictures(planes: Floats) -> Pixels:
    """Each plane on its own scale, within limits: a silent detector stays dark."""
    peaks = planes.max(axis=(1, 2), keepdims=True)
    return _coloured(planes / np.maximum(peaks, np.median(peaks) / 2 + 1e-3), _HEAT)


def _coloured(levels: Floats, stops: tuple[str, ...]) -> Pixels:
    """Levels from 0 to 1 run evenly through the stops."""
    places = np.linspace(0, 1, len(stops))
    channels = zip(*map(ImageColor.getrgb, stops), strict=True)
    return np.stack([np.interp(levels, places, values) for values in channels], -1).astype(np.uint8)
