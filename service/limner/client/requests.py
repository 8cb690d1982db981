"""Turns a batch of any mix of images into requests within the limits, and collects the replies."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from limner.arrays import Pixels
from limner.errors import UnreadableImageError
from limner.images.sources import ImageSource, file_or_pixels
from limner.limits import MAX_MESSAGE_BYTES, MAX_TOP_ENTRIES
from limner.results.prediction import Prediction, check_top_k
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire

# Well under the server's limits, so that a deadline suits any message and a retry is cheap.
_IMAGES_A_MESSAGE = 2048
_BYTES_A_MESSAGE = 8 * 2**20
_MAX_IMAGE_BYTES = MAX_MESSAGE_BYTES - 1024  # the rest of the request needs room too

Message = tuple[Sequence[int], pb.ClassifyRequest]  # and the positions of its images in the batch


class Batch:
    """Send each of `messages`, `record` its reply, and `predictions` is whole."""

    def __init__(self, images: Pixels | list[ImageSource], model: str, top_k: int) -> None:
        check_top_k(top_k)
        self._images, self._model, self._top_k = images, model, min(top_k, MAX_TOP_ENTRIES)
        self._most_images = min(_IMAGES_A_MESSAGE, MAX_TOP_ENTRIES // max(1, self._top_k))
        self.predictions = cast(list[Prediction], [None] * len(images))

    def messages(self) -> Iterator[Message]:
        """Reads files only as their message is needed."""
        images = self._images
        if isinstance(images, np.ndarray) and images[:1].nbytes <= _BYTES_A_MESSAGE:
            step = min(self._most_images, _BYTES_A_MESSAGE // max(1, images[:1].nbytes))
            for start in range(0, len(images), step):
                part = images[start : start + step]
                yield (
                    range(start, start + len(part)),
                    self._request(pixels=wire.pixels_message(part)),
                )
        else:
            yield from self._grouped(images)

    def record(self, positions: Sequence[int], reply: pb.ClassifyResponse) -> None:
        for position, message in zip(positions, reply.predictions, strict=True):
            self.predictions[position] = wire.prediction_from(message, self._top_k > 0)

    def _grouped(self, images: Iterable[ImageSource]) -> Iterator[Message]:
        """A message holds files, or pixels of one shape."""
        groups: dict[object, dict[int, Any]] = {}
        count = held = 0
        for position, image in enumerate(images):
            try:
                content, size = _sendable(image)
            except UnreadableImageError as error:
                self.predictions[position] = Prediction.unreadable(error)
                continue
            if count == self._most_images or held + size > _BYTES_A_MESSAGE:
                yield from map(self._message, groups.values())
                groups, count, held = {}, 0, 0
            groups.setdefault(getattr(content, "shape", None), {})[position] = content
            count, held = count + 1, held + size
        yield from map(self._message, groups.values())

    def _message(self, group: dict[int, Any]) -> Message:
        contents = list(group.values())
        if isinstance(contents[0], bytes):
            return list(group), self._request(files=contents)
        return list(group), self._request(pixels=wire.pixels_message(np.array(contents)))

    def _request(self, **images: Any) -> pb.ClassifyRequest:
        return pb.ClassifyRequest(model=self._model, top_k=self._top_k, **images)


def explain_request(image: ImageSource, model: str) -> pb.ExplainRequest:
    content, _ = _sendable(image)
    if isinstance(content, bytes):
        return pb.ExplainRequest(model=model, file=content)
    return pb.ExplainRequest(model=model, pixels=wire.pixels_message(content[None]))


def _sendable(image: ImageSource) -> tuple[bytes | Pixels, int]:
    content = file_or_pixels(image)
    size = len(content) if isinstance(content, bytes) else content.nbytes
    if size > _MAX_IMAGE_BYTES:
        raise UnreadableImageError(
            f"the image takes {size // 2**20} MiB, over the limit of {MAX_MESSAGE_BYTES // 2**20}; "
            "send it smaller, or as a JPEG"
        )
    return content, size
