"""What the page offers for one model: paper, brush, samples and advice that suit it."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
import numpy as np
from PIL import Image

from limner.errors import UnreadableImageError
from limner.images.framing import Framing
from limner.images.preparing import prepare, read_picture
from limner.images.sources import ImageSource, file_or_pixels
from limner.playground.album import Album
from limner.playground.view import png
from limner.v1.classifier_pb2 import ModelInfo

_PREVIEW_SIDE, _THUMBNAIL_SIDE = 1024, 192
_LABELS_NAMED = 12
_USUAL_BRUSH = 0.07  # of the pad's side
_THICKEST_LINE = 0.12  # likewise; digits measure about 0.08, and garments 0.2
_INK_LEVEL = 64  # grey levels from the background
_ONE_OBJECT = "Try one whole object on a plain background, facing as they do."
_TIPS = {  # for a drawing, and for a photo
    "photos": ("A drawing seldom passes for one. Try a photo.", "Try a like distance and light."),
    "solids": ("Try filling the shape in, and facing it as they do.", _ONE_OBJECT),
    "lines": ("Try one figure, drawn as thick as theirs.", _ONE_OBJECT),
}


class Sample(NamedTuple):
    label: str
    file: bytes
    thumbnail: bytes


class Offer:
    def __init__(self, info: ModelInfo, album: Album) -> None:
        self.info, self._album = info, album
        self._framing = msgspec.convert(json.loads(info.card)["framing"], Framing)

    def preview(self, image: ImageSource, side: int = _PREVIEW_SIDE) -> bytes:
        """The picture as a PNG, decoded as the model's server does it, but in colour."""
        framing = replace(self._framing, mode="scene", colour=True, quick=False)
        picture = read_picture(image, replace(framing, height=side // 8, width=side // 8))
        picture.thumbnail((side, side))
        return png(picture)

    @cached_property
    def samples(self) -> list[Sample]:
        samples = []
        chosen = self._album.samples(self.info.name, self.info.labels, self._framing)
        for label, image in chosen.items():
            with suppress(UnreadableImageError):
                content = file_or_pixels(image)
                file = content if isinstance(content, bytes) else png(Image.fromarray(content))
                samples.append(Sample(label, file, self.preview(file, _THUMBNAIL_SIDE)))
        return samples

    @cached_property
    def description(self) -> dict[str, Any]:
        framing, labels = self._framing, self.info.labels
        is_for_photos = framing.mode == "scene"
        width = _USUAL_BRUSH if is_for_photos else self._stroke_width()
        is_solid = width > _THICKEST_LINE
        others = f" and {more} more" if (more := len(labels[_LABELS_NAMED:])) else ""
        query = urlencode({"model": self.info.name})
        return {
            "name": self.info.name,
            "version": self.info.version,
            "about": f"This model knows {', '.join(labels[:_LABELS_NAMED])}{others}.",
            "isForPhotos": is_for_photos,
            "isColour": framing.colour,
            "isSolid": is_solid,
            "isCoarse": max(framing.height, framing.width) < _THUMBNAIL_SIDE // 2,
            "paper": "white" if is_for_photos or framing.background == "light" else "black",
            "shape": framing.width / framing.height,
            "brush": min(width, _THICKEST_LINE),
            "samples": [
                {
                    "label": sample.label,
                    "path": f"api/samples/{number}/file?{query}",
                    "thumbnail": f"api/samples/{number}/thumbnail?{query}",
                }
                for number, sample in enumerate(self.samples)
            ],
            **self._hints("photos" if is_for_photos else "solids" if is_solid else "lines"),
        }

    def _hints(self, kind: str) -> dict[str, str]:
        like = "the samples" if self.samples else "those that it was built from"
        drawing, photo = (f"This model knows pictures like {like}. {tip}" for tip in _TIPS[kind])
        return {"drawingHint": drawing, "photoHint": photo}

    def _stroke_width(self) -> float:
        """A stroke's width is twice its area over its outline's length."""
        framing = self._framing
        framed = prepare([sample.file for sample in self.samples], framing).framed
        levels = framed.reshape(len(framed), framing.height, framing.width, 1 + 2 * framing.colour)
        is_inked = (np.abs(levels.astype(int) - framing.background_level) > _INK_LEVEL).any(axis=3)
        if not (outline := np.diff(is_inked, axis=1).sum() + np.diff(is_inked, axis=2).sum()):
            return _USUAL_BRUSH
        return float(2 * is_inked.sum() / outline / max(framing.height, framing.width))
