"""What the page offers for one model: paper, brush, samples and advice that suit it."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
from PIL import Image

from limner.errors import UnreadableImageError
from limner.images.preparing import prepare, read_picture
from limner.images.sources import ImageSource, file_or_pixels
from limner.model.card import ModelCard
from limner.playground.album import Album
from limner.playground.view import png
from limner.v1.classifier_pb2 import ModelInfo

_PREVIEW_SIDE, _THUMBNAIL_SIDE = 1024, 192
_LABELS_NAMED = 12
_THINNEST, _USUAL_BRUSH, _THICKEST = 0.02, 0.07, 0.14  # of the pad's side
_INK_LEVEL = 64  # grey levels from the background


class Sample(NamedTuple):
    label: str
    file: bytes
    thumbnail: bytes


class Offer:
    def __init__(self, info: ModelInfo, album: Album) -> None:
        self.info, self._album = info, album
        self._card = ModelCard.from_fields(json.loads(info.card))

    def preview(self, image: ImageSource, side: int = _PREVIEW_SIDE) -> bytes:
        """The picture as a PNG, decoded as the model's server does it, but in colour."""
        framing = replace(self._card.framing, mode="scene", colour=True, quick=False)
        picture = read_picture(image, replace(framing, height=side // 8, width=side // 8))
        picture.thumbnail((side, side))
        return png(picture)

    @cached_property
    def samples(self) -> list[Sample]:
        samples = []
        for label, image in self._album.samples(self.info.name, self._card).items():
            with suppress(UnreadableImageError):
                content = file_or_pixels(image)
                file = content if isinstance(content, bytes) else png(Image.fromarray(content))
                samples.append(Sample(label, file, self.preview(file, _THUMBNAIL_SIDE)))
        return samples

    @cached_property
    def description(self) -> dict[str, Any]:
        framing, labels = self._card.framing, self._card.labels
        is_for_photos = framing.mode == "scene"
        others = f" and {more} more" if (more := len(labels[_LABELS_NAMED:])) else ""
        query = urlencode({"model": self.info.name})
        return {
            "name": self.info.name,
            "version": self.info.version,
            "about": f"This model knows {', '.join(labels[:_LABELS_NAMED])}{others}.",
            "isForPhotos": is_for_photos,
            "isColour": framing.colour,
            "paper": "white" if is_for_photos or framing.background == "light" else "black",
            "shape": framing.width / framing.height,
            "brush": _USUAL_BRUSH if is_for_photos else self._stroke_width(),
            "samples": [
                {
                    "label": sample.label,
                    "path": f"api/samples/{number}/file?{query}",
                    "thumbnail": f"api/samples/{number}/thumbnail?{query}",
                }
                for number, sample in enumerate(self.samples)
            ],
            **self._hints(is_for_photos),
        }

    def _hints(self, is_for_photos: bool) -> dict[str, str]:
        like = "the samples" if self.samples else "those that it was built from"
        knows = f"This model knows only pictures like {like}."
        if is_for_photos:
            return {
                "drawingHint": f"{knows} A drawing will seldom pass for one, so try a photo.",
                "photoHint": f"{knows} Try one taken from a like distance, in like light.",
            }
        change = ", or choose a sample and draw on it" if self.samples else ""
        return {
            "drawingHint": f"{knows} Try to match their outline, weight and shading{change}.",
            "photoHint": f"{knows} Try one whole object on a plain background, facing as they do.",
        }

    def _stroke_width(self) -> float:
        """A stroke's width is twice its area over its outline's length."""
        framing = self._card.framing
        framed = prepare([sample.file for sample in self.samples], framing).framed
        levels = framed.reshape(len(framed), framing.height, framing.width, 1 + 2 * framing.colour)
        is_inked = (np.abs(levels.astype(int) - framing.background_level) > _INK_LEVEL).any(axis=3)
        if not (outline := np.diff(is_inked, axis=1).sum() + np.diff(is_inked, axis=2).sum()):
            return _USUAL_BRUSH
        width = 2 * is_inked.sum() / outline / max(framing.height, framing.width)
        return float(np.clip(width, _THINNEST, _THICKEST))
