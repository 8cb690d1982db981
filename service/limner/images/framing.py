"""Makes any picture look like a model's training images: their size, placing and polarity."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from PIL import Image

from limner.arrays import Indices, Pixels
from limner.images.flattening import Raster, flatten
from limner.images.levels import LUMA
from limner.images.locating import Box, Located, border_points, locate
from limner.images.resizing import resize

_MAX_REDUCED_PIXELS = 2**23  # however long and thin a picture is
_MAX_DECODER_FACTOR = 8
_FINE_SIDE = 128  # a smaller frame shows aliasing unless it is shrunk from twice its size
_BACKGROUND_TOLERANCE = 40  # grey levels from pure black or white
_MIN_BACKGROUND_SHARE = 0.3  # of the border of a framed picture
_MIN_SPAN = 0.7  # of the span that the training objects have
_MIN_SEARCH_SIDE = 320  # a small object in a large photo needs detail left to crop from


@dataclass(frozen=True)
class Framing:
    """A scene is resized. An object is found, cropped, scaled to span `fill` of the frame,
    centred, and put on the training `background`.

    A picture of more than a byte a sample is taken to have `bits` of depth, so that a dark frame
    stays dark, or more if its values need them. A `quick` framing decodes no more detail than the
    frame can show. Models of format 1 have the defaults, which keep their answers.
    """

    mode: Literal["object", "scene"]
    height: int
    width: int
    colour: bool = False
    background: Literal["dark", "light"] = "dark"
    fill: float = 1.0
    bits: int = 8
    quick: bool = False

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width, 3) if self.colour else (self.height, self.width)

    @property
    def pillow_mode(self) -> str:
        return "RGB" if self.colour else "L"

    @property
    def background_level(self) -> int:
        return 0 if self.background == "dark" else 255

    def reduction(self, size: tuple[int, int]) -> int:
        """By how much a picture can shrink before framing: 1, 2, 4 or 8, as a JPEG decoder can."""
        factor = 1 << max(0, (min(size) // self._least_side).bit_length() - 1)
        while size[0] * size[1] > _MAX_REDUCED_PIXELS * factor**2:
            factor *= 2
        return min(factor, _MAX_DECODER_FACTOR)

    def flatten(self, raster: Raster) -> Pixels:
        """The picture, reduced, and grey if it or the frame is."""
        return flatten(raster, self.bits, not self.colour, self.reduction(raster.size))

    def frame_pixels(self, images: Pixels) -> Pixels:
        """Frames a `pixel_batch`, as `frame` would each image. A framed batch is not copied."""
        if images.shape[1:] == self.shape:
            unframed = self._unframed(images) if self.mode == "object" else []
            if not unframed:
                return images
            framed = images.copy()
        else:
            unframed = list(range(len(images)))
            framed = np.empty((len(images), *self.shape), np.uint8)
        for index in unframed:
            framed[index] = self.frame(self.flatten(Raster(images[index])))
        return framed

    def frame(self, pixels: Pixels) -> Pixels:
        """Frames what `flatten` gave."""
        if self.colour and pixels.ndim == 2:
            pixels = np.dstack([pixels] * 3)
        fits = pixels.shape == self.shape
        if fits and (self.mode == "scene" or not self._unframed(pixels[None])):
            return pixels
        whole = 0, 0, pixels.shape[1], pixels.shape[0]
        found = locate(pixels) if self.mode == "object" else None
        if found is None:
            return self._resized(pixels, whole, self.height, self.width)
        if found.box is None:
            return self._blank.copy()
        if fits and self._span(found.box) >= _MIN_SPAN * self.fill:
            if abs(np.mean(found.background) - self.background_level) <= _BACKGROUND_TOLERANCE:
                return pixels
            return self._placed(pixels, found, whole, fill=1)
        return self._placed(pixels, found, found.box, self.fill)

    @cached_property
    def _least_side(self) -> int:
        """That a picture keeps when it is reduced."""
        side = max(self.height, self.width)
        if self.mode == "object":
            return max((2 if self.quick else 4) * side, _MIN_SEARCH_SIDE)
        return max(side, min(2 * side, _FINE_SIDE)) if self.quick else 4 * side

    def _resized(
        self, pixels: Pixels, box: Box, height: int, width: int, by_hamming: bool = False
    ) -> Pixels:
        if self.quick:
            left, top, right, bottom = box
            return resize(pixels[top:bottom, left:right], height, width)
        resampling = Image.Resampling.HAMMING if by_hamming else Image.Resampling.BICUBIC
        return np.asarray(Image.fromarray(pixels).resize((width, height), resampling, box))

    def _span(self, box: Box) -> float:
        left, top, right, bottom = box
        return max((right - left) / self.width, (bottom - top) / self.height)

    def _placed(self, pixels: Pixels, found: Located, box: Box, fill: float) -> Pixels:
        scale = fill / self._span(box)
        width = max(1, round((box[2] - box[0]) * scale))
        height = max(1, round((box[3] - box[1]) * scale))
        # Hamming shrinks as sharply as bicubic does, in half the time, but enlarges in blocks.
        patch = self._resized(pixels if self.colour else found.ink, box, height, width, scale < 0.5)
        framed = self._blank.copy()
        top, left = (self.height - height + 1) // 2, (self.width - width + 1) // 2
        framed[top : top + height, left : left + width] = (
            self._recoloured(patch, found.background) if self.colour else self._stretched(patch)
        )
        return framed

    @cached_property
    def _blank(self) -> Pixels:
        return np.full(self.shape, self.background_level, np.uint8)

    def _stretched(self, ink: Pixels) -> Pixels:
        """Full contrast brings back thin strokes, which shrinking has faded."""
        return _contrast_table(ink.item(ink.argmax()), self.background_level).take(ink)

    def _recoloured(self, patch: Pixels, background: tuple[int, ...]) -> Pixels:
        """Moves the background to the training level. Only brightness flips: red stays red."""
        offsets = patch - np.array(background, np.float32)
        if (LUMA @ background > 127) != (self.background == "light"):
            offsets -= 2 * (offsets @ LUMA)[..., None]
        recoloured: Pixels = np.rint(offsets + self.background_level).clip(0, 255).astype(np.uint8)
        return recoloured

    def _unframed(self, images: Pixels) -> list[int]:
        """A quick test for the training background on the border, and a large enough object.

        Gives the rows that fail it. Every call pays for this, so it makes few calls to NumPy.
        """
        probes, starts, most_on_border = self._probes
        samples = images.reshape(len(images), math.prod(self.shape)).take(probes, axis=1)
        if self.background == "dark":
            is_inked = samples > _BACKGROUND_TOLERANCE
        else:
            is_inked = samples < 255 - _BACKGROUND_TOLERANCE
        counts = np.add.reduceat(is_inked, starts, axis=1, dtype=np.uint16).tolist()
        return [
            row
            for row, (border, above, below, left, right) in enumerate(counts)
            if border > most_on_border or not ((above and below) or (left and right))
        ]

    @cached_property
    def _probes(self) -> tuple[Indices, Indices, float]:
        """Samples of the border, then of four lines that a large, centred object crosses in pairs;
        where each of the five starts; and how many of the border's may be inked."""
        grid = np.arange(np.prod(self.shape)).reshape(self.shape)
        inset = (1 - _MIN_SPAN * self.fill) / 2
        row, column = int(inset * self.height), int(inset * self.width)
        border = grid.reshape(self.height * self.width, -1)[border_points(self.height, self.width)]
        groups = border, grid[row], grid[-1 - row], grid[:, column], grid[:, -1 - column]
        starts = np.cumsum([0, *(group.size for group in groups[:-1])])
        return np.concatenate(groups, axis=None), starts, (1 - _MIN_BACKGROUND_SHARE) * border.size


@cache
def _contrast_table(peak: int, background: int) -> Pixels:
    levels = (min(255, round(ink * 255 / max(1, peak))) for ink in range(256))
    return np.array([abs(background - level) for level in levels], np.uint8)
