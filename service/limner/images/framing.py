"""Makes any picture look like a model's training images: their size, placing and polarity."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from PIL import Image

from limner.arrays import Indices, Pixels
from limner.images.locating import Box, Located, border_points, locate
from limner.images.pixels import flatten

_BACKGROUND_TOLERANCE = 40  # grey levels from pure black or white
_MIN_BACKGROUND_SHARE = 0.3  # of the border of a framed picture
_MIN_SPAN = 0.7  # of the span that the training objects have
_MIN_SEARCH_SIDE = 320  # a small object in a large photo needs detail left to crop from
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Framing:
    """A scene is resized. An object is found, cropped, scaled to span `fill` of the frame,
    centred, and put on the training `background`."""

    mode: Literal["object", "scene"]
    height: int
    width: int
    colour: bool = False
    background: Literal["dark", "light"] = "dark"
    fill: float = 1.0
    bits: int = 8  # the depth of the training images, where they had more than a byte a sample
    quick: bool = False  # decodes no more detail than the frame needs; format 1 models decode more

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
        needed = max(4 * self.height, 4 * self.width, _MIN_SEARCH_SIDE * (self.mode == "object"))
        return min(8, 1 << max(0, (min(size) // needed).bit_length() - 1))

    def frame_pixels(self, images: Pixels) -> Pixels:
        """Frames a `pixel_batch`, as `frame` would each image. A framed batch is not copied."""
        if images.shape[1:] == self.shape:
            unframed = self._unframed(images) if self.mode == "object" else []
            if not unframed:
                return images
            framed = images.copy()
        else:
            unframed, framed = (
                list(range(len(images))),
                np.empty((len(images), *self.shape), np.uint8),
            )
        for index in unframed:
            framed[index] = self.frame(flatten(Image.fromarray(images[index])))
        return framed

    def frame(self, image: Image.Image) -> Pixels:
        """Frames one picture of mode L or RGB."""
        if image.mode != self.pillow_mode:
            image = image.convert(self.pillow_mode)
        if (factor := self.reduction(image.size)) > 1:
            image = image.reduce(factor)
        if self.mode == "scene":
            return self._resized(image)
        fits = image.size == (self.width, self.height)
        if fits and not self._unframed((pixels := np.asarray(image))[None]):
            return pixels
        found = locate(image)
        if found is None:
            return self._resized(image)
        if found.box is None:
            return np.full(self.shape, self.background_level, np.uint8)
        if fits and self._span(found.box) >= _MIN_SPAN * self.fill:
            if abs(np.mean(found.background) - self.background_level) <= _BACKGROUND_TOLERANCE:
                return pixels
            return self._placed(image, found, (0, 0, *image.size), fill=1)
        return self._placed(image, found, found.box, self.fill)

    def _resized(self, image: Image.Image) -> Pixels:
        return np.asarray(image.resize((self.width, self.height), Image.Resampling.BICUBIC))

    def _span(self, box: Box) -> float:
        left, top, right, bottom = box
        return max((right - left) / self.width, (bottom - top) / self.height)

    def _placed(self, image: Image.Image, found: Located, box: Box, fill: float) -> Pixels:
        scale = fill / self._span(box)
        width = max(1, round((box[2] - box[0]) * scale))
        height = max(1, round((box[3] - box[1]) * scale))
        # Hamming shrinks as sharply as bicubic does, in half the time, but enlarges in blocks.
        resampling = Image.Resampling.HAMMING if scale < 0.5 else Image.Resampling.BICUBIC
        patch = (image if self.colour else found.ink).resize((width, height), resampling, box)
        framed = np.full(self.shape, self.background_level, np.uint8)
        top, left = (self.height - height + 1) // 2, (self.width - width + 1) // 2
        framed[top : top + height, left : left + width] = (
            self._recoloured(np.asarray(patch), found.background)
            if self.colour
            else self._stretched(patch)
        )
        return framed

    def _stretched(self, ink: Image.Image) -> Pixels:
        """Full contrast brings back thin strokes, which shrinking has faded."""
        samples = ink.tobytes()
        table = _contrast_table(int(np.frombuffer(samples, np.uint8).max()), self.background_level)
        return np.frombuffer(samples.translate(table), np.uint8).reshape(ink.height, ink.width)

    def _recoloured(self, patch: Pixels, background: tuple[int, ...]) -> Pixels:
        """Moves the background to the training level. Only brightness flips: red stays red."""
        offsets = patch - np.array(background, np.float32)
        if (_LUMA @ background > 127) != (self.background == "light"):
            offsets -= 2 * (offsets @ _LUMA)[..., None]
        recoloured: Pixels = np.rint(offsets + self.background_level).clip(0, 255).astype(np.uint8)
        return recoloured

    def _unframed(self, images: Pixels) -> list[int]:
        """A quick test for the training background on the border, and a large enough object.

        Gives the rows that fail it. Every call pays for this, so it makes few calls to NumPy.
        """
        probes, starts, most_on_border = self._probes
        samples = images.reshape(
            len(images), self.height * self.width * (3 if self.colour else 1)
        ).take(probes, axis=1)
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
def _contrast_table(peak: int, background: int) -> bytes:
    return bytes(abs(background - min(255, round(ink * 255 / max(1, peak)))) for ink in range(256))
