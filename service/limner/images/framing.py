"""Makes any picture look like a model's training images: their size, placing and polarity."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from PIL import Image

from limner.arrays import Indices, Pixels
from limner.images.locating import Located, border_points, locate
from limner.images.samples import flatten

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

    @property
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
            unframed = np.flatnonzero(~self._look_framed(images)) if self.mode == "object" else ()
            if not len(unframed):
                return images
            framed = images.copy()
        else:
            unframed, framed = (
                np.arange(len(images)),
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
        if fits and self._look_framed((pixels := np.asarray(image))[None])[0]:
            return pixels
        found = locate(image)
        if found is None:
            return self._resized(image)
        if found.box is None:
            return np.full(self.shape, self.background_level, np.uint8)
        if fits and self._span(found.box) >= _MIN_SPAN * self.fill:
            if abs(int(found.background.mean()) - self.background_level) <= _BACKGROUND_TOLERANCE:
                return pixels
            return self._placed(image, found, (0, 0, *image.size), fill=1)
        return self._placed(image, found, found.box, self.fill)

    def _resized(self, image: Image.Image) -> Pixels:
        return np.asarray(image.resize((self.width, self.height), Image.Resampling.BICUBIC))

    def _span(self, box: tuple[int, int, int, int]) -> float:
        left, top, right, bottom = box
        return max((right - left) / self.width, (bottom - top) / self.height)

    def _placed(
        self, image: Image.Image, found: Located, box: tuple[int, int, int, int], fill: float
    ) -> Pixels:
        scale = fill / self._span(box)
        width, height = (max(1, round((box[i + 2] - box[i]) * scale)) for i in (0, 1))
        source = image if self.colour else found.ink
        patch = np.asarray(source.resize((width, height), Image.Resampling.LANCZOS, box))
        framed = np.full(self.shape, self.background_level, np.uint8)
        top, left = (self.height - height + 1) // 2, (self.width - width + 1) // 2
        framed[top : top + height, left : left + width] = (
            self._recoloured(patch, found.background) if self.colour else self._stretched(patch)
        )
        return framed

    def _stretched(self, ink: Pixels) -> Pixels:
        """Full contrast brings back thin strokes, which shrinking has faded."""
        stretched: Pixels = (ink * np.float32(255.5 / max(1, ink.max()))).astype(np.uint8)
        return stretched if self.background == "dark" else ~stretched

    def _recoloured(self, patch: Pixels, background: Pixels) -> Pixels:
        """Moves the background to the training level. Only brightness flips: red stays red."""
        offsets = patch - background.astype(np.float32)
        if (background @ _LUMA > 127) != (self.background == "light"):
            offsets -= 2 * (offsets @ _LUMA)[..., None]
        recoloured: Pixels = np.rint(offsets + self.background_level).clip(0, 255).astype(np.uint8)
        return recoloured

    def _look_framed(self, images: Pixels) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        """A quick test: the training background on the border, and a large enough object."""
        border, probes = self._probes
        ink = images.reshape(len(images), self.height * self.width, -1).take(probes, axis=1)
        ink = ink if self.background == "dark" else ~ink
        inked = (ink.max(axis=2) if self.colour else ink[..., 0]) > _BACKGROUND_TOLERANCE
        clear = inked[:, :border].sum(axis=1) <= (1 - _MIN_BACKGROUND_SHARE) * border
        above, below, left, right = inked[:, border:].reshape(len(images), 4, -1).any(axis=2).T
        return clear & ((above & below) | (left & right))  # type: ignore[no-any-return]

    @cached_property
    def _probes(self) -> tuple[int, Indices]:
        """The border's points, then four lines that a large, centred object crosses in pairs."""
        grid = np.arange(self.height * self.width).reshape(self.height, self.width)
        inset = (1 - _MIN_SPAN * self.fill) / 2
        row, column = int(inset * self.height), int(inset * self.width)
        lines = grid[row], grid[-1 - row], grid[:, column], grid[:, -1 - column]
        border = border_points(self.height, self.width)
        longest = max(self.height, self.width)
        return len(border), np.concatenate([border, *(np.resize(line, longest) for line in lines)])
