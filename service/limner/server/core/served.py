"""A model as a worker serves it, with batches and slices sized by what an image costs."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Protocol

import numpy as np

from limner.arrays import Pixels
from limner.limits import MAX_CALL_SECONDS, MAX_IMAGES
from limner.model.running import Model
from limner.results.table import Results
from limner.server.core.batching import Batcher
from limner.server.metrics.meter import Meter

_SLICE_SECONDS = 0.008  # long enough to be worth handing to another worker
_SLICE_PIXELS = 2**21  # once framed
_SECONDS_A_FILE, _SECONDS_A_BYTE = 60e-6, 10e-9  # to decode, as guessed before it is opened

Images = Pixels | list[bytes]


def together(batches: list[Images]) -> Images:
    """As one batch. They are all files, or all pixels of one shape."""
    if len(batches) == 1:
        return batches[0]
    if isinstance(batches[0], np.ndarray):
        return np.concatenate(batches)
    return list(chain(*batches))


class Runner(Protocol):
    """Runs a model's graph: the Model itself, or something that stands between it and a device."""

    @property
    def images_a_run(self) -> int: ...

    @property
    def seconds_an_image(self) -> float: ...

    def run(self, framed: Pixels) -> Results: ...


class Served:
    """One version of a model. A call keeps its reference, so a reload cannot split an answer."""

    def __init__(self, model: Model, meter: Meter, runner: Runner | None = None) -> None:
        runner, framing = runner or model, model.framing
        self.model, self.seconds_an_image = model, runner.seconds_an_image
        pixels = framing.height * framing.width
        cells = pixels // model.card.recipe["cell"] ** 2
        self.seconds_to_explain = model.seconds_an_image * (1 + cells)
        self.images_a_run = runner.images_a_run
        self.most_images = min(MAX_IMAGES, max(1, int(MAX_CALL_SECONDS / self.seconds_an_image)))
        most = min(_SLICE_SECONDS / self.seconds_an_image, _SLICE_PIXELS / pixels)
        self.images_a_slice = max(1, int(most / self.images_a_run)) * self.images_a_run
        batcher = partial(
            Batcher, max_images=self.images_a_run, observe=partial(meter.run, model.legend)
        )
        self._batcher = batcher(runner.run)
        self._framing_batcher = batcher(lambda images: runner.run(framing.frame_pixels(images)))

    def run(self, framed: Pixels, is_wanted: Callable[[], bool]) -> Results:
        return self._run_in(self._batcher, framed, is_wanted)

    def frame_and_run(self, images: Pixels, is_wanted: Callable[[], bool]) -> Results:
        """For images of the frame's shape. Most need only a check, which a batch can share."""
        return self._run_in(self._framing_batcher, images, is_wanted)

    def seconds(self, images: Images) -> float:
        """Roughly what they will take, decoding included."""
        if isinstance(images, np.ndarray):
            is_framed = images.shape[1:] == self.model.framing.shape
            framing = 0 if is_framed else _SECONDS_A_FILE + images[0].size * _SECONDS_A_BYTE / 5
            return len(images) * (self.seconds_an_image + framing)
        decoding = len(images) * _SECONDS_A_FILE + sum(map(len, images)) * _SECONDS_A_BYTE
        return len(images) * self.seconds_an_image + decoding

    def slices(self, images: Images) -> list[Images]:
        """Parts that are framed, run and encoded one by one, perhaps by several workers."""
        decoding = self.seconds(images) / len(images) - self.seconds_an_image
        step = self.images_a_slice
        if decoding * step > _SLICE_SECONDS:
            step = max(1, int(_SLICE_SECONDS / decoding))
        return [images[start : start + step] for start in range(0, len(images), step)]

    def _run_in(self, batcher: Batcher, images: Pixels, is_wanted: Callable[[], bool]) -> Results:
        """Each batch queues afresh, so small calls get their turn within a huge one."""
        step = self.images_a_run
        if 0 < len(images) <= step:
            return batcher.run(images, is_wanted)
        parts = [batcher.run(images[i : i + step], is_wanted) for i in range(0, len(images), step)]
        return Results.join(parts) if parts else Results.empty(self.model.legend)
