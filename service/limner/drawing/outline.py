"""An image's outline, to draw evidence over."""

import numpy as np
import scipy.ndimage
from PIL import Image

from limner.arrays import Pixels

_SIDE = 224
_THRESHOLD = 0.22  # of the strongest gradient


def outline(framed: Pixels) -> Pixels:
    """The peaks of the smoothed gradient of an enlarged copy, by strength; 0 elsewhere."""
    zoom = max(1, _SIDE // max(framed.shape[:2]))
    size = framed.shape[1] * zoom, framed.shape[0] * zoom
    grey = Image.fromarray(framed).convert("F").resize(size, Image.Resampling.BICUBIC)
    down, across = np.gradient(scipy.ndimage.gaussian_filter(np.asarray(grey), 0.4 * zoom))
    strength = np.hypot(down, across)
    rows, columns = np.nonzero(strength > max(_THRESHOLD * strength.max(), 0.1))
    peak = strength[rows, columns]
    steps = np.array([down[rows, columns], across[rows, columns]]) / peak
    ahead, behind = (
        scipy.ndimage.map_coordinates(
            strength, [rows, columns] + sign * steps, order=1, mode="nearest"
        )
        for sign in (1, -1)
    )
    lines = np.zeros(strength.shape, np.uint8)
    lines[rows, columns] = ((peak >= ahead) & (peak >= behind)) * (
        120 + 135 * peak / peak.max(initial=1e-6)
    )
    return lines
