"""Streams training images and their perturbed copies, so that memory does not grow with them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from limner.arrays import Indices, Pixels
from limner_exporter.fitting.perturbing import perturb
from limner_exporter.recipe import Recipe

_CHUNK = 6000
_ENOUGH_VIEWS = 50_000
_MAX_COPIES = 20


class Chunk(NamedTuple):
    images: Pixels
    rows: Indices  # which image each view shows
    is_original: np.ndarray[tuple[int], np.dtype[np.bool_]]


@dataclass(frozen=True)
class Views:
    """A view is an image or a copy of it. Copies are made from `rows` alone, after any split."""

    images: Pixels
    classes: Indices
    rows: Indices
    recipe: Recipe
    copies: int

    @classmethod
    def of(cls, images: Pixels, classes: Indices, recipe: Recipe) -> "Views":
        """Fewer images get more copies each."""
        if recipe.preset.is_classic:
            copies = int(recipe.mirror)
        else:
            copies = max(recipe.preset.copies, min(_MAX_COPIES, _ENOUGH_VIEWS // len(images) - 1))
        return cls(images, classes, np.arange(len(images)), recipe, copies)

    def only(self, rows: Indices) -> "Views":
        return replace(self, rows=rows)

    def __len__(self) -> int:
        return len(self.rows) * (1 + self.copies)

    @property
    def chunk_count(self) -> int:
        return -(-len(self.rows) // max(1, _CHUNK // (1 + self.copies)))

    def chunks(self) -> Iterator[Chunk]:
        """The same views every time. Each chunk is spread over all the rows."""
        for index in range(self.chunk_count):
            rows = self.rows[index :: self.chunk_count]
            originals = self.images[rows]
            copies = self._copies(originals, np.random.default_rng([self.recipe.seed, index]))
            views = np.concatenate([originals, *copies])
            yield Chunk(views, np.tile(rows, 1 + self.copies), np.arange(len(views)) < len(rows))

    def _copies(self, originals: Pixels, rng: np.random.Generator) -> Iterator[Pixels]:
        recipe = self.recipe
        for _ in range(self.copies):
            if recipe.preset.is_classic:
                yield originals[:, :, ::-1]
            else:
                # Many copies mean few images: then they must also stand in for unseen shapes.
                strength = max(1, self.copies / 9) if recipe.framing.mode == "object" else 1
                mirrored = min(0.8, (1 + self.copies) / (2 * self.copies)) * recipe.mirror
                yield perturb(originals, recipe.framing, mirrored, strength, rng)
