"""Turns a batch of any mix of images into requests within the limits, and collects the replies."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeGuard, cast

import numpy as np

from limner.arrays import Pixels
from limner.client.pacing import Pace
from limner.errors import UnreadableImageError
from limner.images.decoding import decoding_seconds
from limner.images.sources import ImageBatch, ImageSource, array_or_list, file_or_pixels
from limner.limits import MAX_MESSAGE_BYTES, MAX_TOP_ENTRIES
from limner.results.prediction import Prediction, check_top_k
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire

# Well under the server's limits, so that several can be under way and a retry is cheap.
_IMAGES_A_MESSAGE = 1024
_BYTES_A_MESSAGE = 8 * 2**20
_MAX_IMAGE_BYTES = MAX_MESSAGE_BYTES - 1024  # the rest of the request needs room too
_UINT8 = np.dtype(np.uint8)
_PLAIN_PIXELS = 2**16

Options = tuple[int, str, float | None]  # one call's top_k, model and timeout


class Message(NamedTuple):
    positions: Sequence[int]  # of its images in the batch
    request: pb.ClassifyRequest
    seconds: float  # of work, at a guess


class Requests:
    """Makes one client's requests, from its defaults and what it has learnt of each model."""

    def __init__(self, model: str, timeout: float, **thresholds: float | None) -> None:
        self._model, self.timeout = model, timeout
        self._thresholds = {name: value for name, value in thresholds.items() if value is not None}
        self._paces: dict[str, Pace] = defaultdict(Pace)

    def batch(self, images: ImageBatch, options: Options, width: Callable[[], int]) -> "Batch":
        top_k, model, timeout = options
        check_top_k(top_k)
        model, timeout = model or self._model, self.timeout if timeout is None else timeout
        fields = {"model": model, "top_k": min(top_k, MAX_TOP_ENTRIES), **self._thresholds}
        pace = self._paces[model]
        pace.forget_if_old()
        return Batch(array_or_list(images), fields, timeout, pace, width)

    def explain(self, image: ImageSource, model: str) -> pb.ExplainRequest:
        content, _ = _sendable(image)
        fields: dict[str, Any] = {"model": model or self._model, **self._thresholds}
        if isinstance(content, bytes):
            return pb.ExplainRequest(file=content, **fields)
        return pb.ExplainRequest(pixels=wire.pixels_message(content[None]), **fields)


class Batch:
    """Send each of `messages`, `record` its reply, and `predictions` is whole.

    Every message has `fields`, and `width` says how many may be under way at once.
    """

    def __init__(
        self,
        images: Pixels | list[ImageSource],
        fields: dict[str, Any],
        timeout: float,
        pace: Pace,
        width: Callable[[], int],
    ) -> None:
        self.images, self.timeout, self.pace = images, timeout, pace
        self._fields, self._width = fields, width
        self._most_images = min(_IMAGES_A_MESSAGE, MAX_TOP_ENTRIES // max(1, fields["top_k"]))
        self.predictions = cast(list[Prediction], [None] * len(images))

    def messages(self) -> Iterator[Message]:
        """Reads files only as their message is needed, and sizes each by the replies so far."""
        images = self.images
        if isinstance(images, np.ndarray) and images[:1].nbytes <= _BYTES_A_MESSAGE:
            return self._sliced(images)
        return self._alone(images[0]) if len(images) == 1 else self._grouped(images)

    def is_whole_in(self, message: Message) -> bool:
        return len(message.positions) == len(self.predictions)

    def width_for(self, message: Message) -> int:
        """How many like it may be under way: fewer if one image alone is too much for a message."""
        return max(1, min(self._width(), int(self.timeout / 2 / message.seconds)))

    def record(self, message: Message, reply: pb.ClassifyResponse, sent_at: float) -> None:
        ran = 0  # an unreadable image says nothing of the model's pace
        for position, found in zip(message.positions, wire.predictions_from(reply), strict=True):
            self.predictions[position] = found
            ran += not found.error
        if ran:
            self.pace.learn(reply.model_version, ran, sent_at, self.timeout)

    def _seconds_a_message(self) -> float:
        return self.pace.seconds_a_message(self.timeout, self._width())

    def _sliced(self, images: Pixels) -> Iterator[Message]:
        start, most = 0, min(self._most_images, _BYTES_A_MESSAGE // max(1, images[:1].nbytes))
        while start < len(images):
            in_time = int(self._seconds_a_message() / self.pace.seconds_an_image)
            part = images[start : start + max(1, min(most, in_time))]
            request = self._request(pixels=wire.pixels_message(part))
            seconds = len(part) * self.pace.seconds_an_image
            yield Message(range(start, start + len(part)), request, seconds)
            start += len(part)

    def _grouped(self, images: Iterable[ImageSource]) -> Iterator[Message]:
        """A message holds files, or pixels of one shape."""
        groups: dict[object, dict[int, Any]] = {}
        count, held, work, most_work = 0, 0, 0.0, self._seconds_a_message()
        for position, image in enumerate(images):
            try:
                content, size = _sendable(image)
            except UnreadableImageError as error:
                self.predictions[position] = Prediction.unreadable(error)
                continue
            decoding = decoding_seconds(content) if isinstance(content, bytes) else 0
            is_late = work + decoding + self.pace.seconds_an_image > most_work
            if count and (is_late or count == self._most_images or held + size > _BYTES_A_MESSAGE):
                yield from (self._message(group, work) for group in groups.values())
                groups, count, held, work, most_work = {}, 0, 0, 0.0, self._seconds_a_message()
            groups.setdefault(getattr(content, "shape", None), {})[position] = content
            count, held = count + 1, held + size
            work += decoding + self.pace.seconds_an_image
        yield from (self._message(group, work) for group in groups.values())

    def _alone(self, image: ImageSource) -> Iterator[Message]:
        """The commonest batch, which needs no weighing."""
        try:
            content, _ = _sendable(image)
        except UnreadableImageError as error:
            self.predictions[0] = Prediction.unreadable(error)
        else:
            yield self._message({0: content}, 0)

    def _message(self, group: dict[int, Any], seconds: float) -> Message:
        contents = list(group.values())
        if isinstance(contents[0], bytes):
            return Message(list(group), self._request(files=contents), seconds)
        pixels = wire.pixels_message(np.array(contents))
        return Message(list(group), self._request(pixels=pixels), seconds)

    def _request(self, **images: Any) -> pb.ClassifyRequest:
        return pb.ClassifyRequest(**self._fields, **images)


def is_plain(image: object) -> TypeGuard[Pixels]:
    """A small grey array, which is within every limit and is sent as it is."""
    return (
        isinstance(image, np.ndarray)
        and image.ndim == 2
        and image.dtype is _UINT8
        and 0 < image.size < _PLAIN_PIXELS
    )


def _sendable(image: ImageSource) -> tuple[bytes | Pixels, int]:
    if is_plain(image):
        return image, image.size
    content = file_or_pixels(image)
    size = len(content) if isinstance(content, bytes) else content.nbytes
    if size > _MAX_IMAGE_BYTES:
        raise UnreadableImageError(
            f"the image takes {size // 2**20} MiB, over the limit of {MAX_MESSAGE_BYTES // 2**20}; "
            "send it smaller, or as a JPEG"
        )
    return content, size
