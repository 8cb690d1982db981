"""Decides which values are black and white in a picture of more than a byte a sample.

Each picture is judged alone, so that it cannot change the answers of those batched with it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limner.arrays import Pixels

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # the shares of red, green and blue in grey
OVERSHOOT = 0.3  # of the range, at each end; a Lanczos resize of a sharp corner rings this far
JUDGED_SIDE = 512  # a large picture is judged on a grid of about this many points a side
_HOT_SHARE = 1e-4  # of the samples, and one more, may be stuck pixels
_STANDARD_PEAK = 16  # scores in standard deviations stay below it, and pictures in 0..255 seldom do
_NO_DATA = -9999  # this, or anything lower, marks a hole in a survey or a scan


class Extent(NamedTuple):
    """The values that a picture holds."""

    low: float
    peak: float
    is_float: bool

    @classmethod
    def of(cls, samples: NDArray[Any]) -> "Extent":
        height, width = samples.shape[:2]
        values = samples[:: height // JUDGED_SIDE or 1, :: width // JUDGED_SIDE or 1]
        values = values.astype(np.float32).ravel()
        values.sort()  # NaN goes last
        if not _NO_DATA < values[0] <= values[-1] < np.inf:
            values = values[(values > _NO_DATA) & np.isfinite(values)]
        if not len(values):
            return cls(0, 0, False)
        peak = values[max(0, len(values) - 2 - int(len(values) * _HOT_SHARE))] or values[-1]
        return cls(float(values[0]), float(peak), samples.dtype.kind in "bf")

    @property
    def is_fraction(self) -> bool:
        return self.is_float and self.peak <= 1 + OVERSHOOT

    def white(self, bits: int) -> int:
        """1 for fractions. For counts, the top of `bits`, or of a greater depth if they need it."""
        if self.is_fraction:
            return 1
        while self.peak > (2**bits - 1) * (1 + OVERSHOOT):
            bits += 2
        return int(2**bits - 1)

    def is_signed(self, bits: int) -> bool:
        """Whether its negative values are part of the picture, as in -1..1, and no overshoot."""
        white = self.white(bits)
        is_standardised = white == 255 and self.low < 0 and self.peak < _STANDARD_PEAK
        return is_standardised or self.low < -OVERSHOOT * max(self.peak, white / 4)

    def levels(self, bits: int) -> tuple[float, float]:
        """Black and white."""
        if self.is_signed(bits) and self.low < self.peak:
            return self.low, self.peak
        return 0, self.white(bits)


def eight_bit(samples: NDArray[Any], black: float, white: float) -> Pixels:
    """Clips what lies outside the two levels. NaN is black."""
    scaled = samples.astype(np.float32, order="C")
    scaled.clip(np.float32(black), np.float32(white), out=scaled)
    if black:
        scaled -= black
    scaled *= 255 / (white - black)
    if samples.dtype.kind == "f":
        scaled[np.isnan(scaled)] = 0
    pixels: Pixels = np.rint(scaled, out=scaled).astype(np.uint8)
    return pixels
