"""A model as a worker serves it, with batches and slices sized by what an image costs."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from limner.arrays import Pixels
from limner.model.running import Model
from limner.results.table import Results
from limner.server.core.batching import Batcher
from limner.server.metrics.meter import Meter

_RUN_SECONDS = 0.02  # no run is longer, unless of one image: small calls wait for it
_SLICE_SECONDS = 0.004  # long enough to be worth handing to another worker
_SLICE_PIXELS = 2**21  # once framed
_SECONDS_A_FILE, _SECONDS_A_BYTE = 60e-6, 10e-9  # to decode, as guessed before it is opened

Images = Pixels | list[bytes]


class Runner(Protocol):
    """Runs a model's graph: the Model itself, or something that stands between it and a device."""

    images_a_run: int

    @property
    def seconds_an_image(self) -> float: ...

    def run(self, framed: Pixels) -> Results: ...


class Served:
    """One version of a model. A call keeps its reference, so a reload cannot split an answer."""

    def __init__(self, model: Model, meter: Meter, runner: Runner | None = None) -> None:
        runner, framing = runner or model, model.framing
        self.model, self.seconds_an_image = model, runner.seconds_an_image
        cells = framing.height * framing.width // model.card.recipe["cell"] ** 2
        self.seconds_to_explain = model.seconds_an_image * (1 + cells)
        self.images_a_run = self._images_in(_RUN_SECONDS, runner.images_a_run)
        most_in_a_slice = _SLICE_PIXELS // (framing.height * framing.width)
        self.images_a_slice = self._images_in(_SLICE_SECONDS, most_in_a_slice)
        if runner is not model:  # a device needs large batches more than calls need turns
            self.images_a_slice = max(self.images_a_slice, self.images_a_run // 4)
        elif self.images_a_slice > self.images_a_run:
            self.images_a_slice -= self.images_a_slice % self.images_a_run
        self._batcher = Batcher(runner.run, self.images_a_run, partial(meter.run, model.legend))

    def run(self, framed: Pixels, is_wanted: Callable[[], bool]) -> Results:
        """Each batch queues afresh, so small calls get their turn within a huge one."""
        step = self.images_a_run
        if 0 < len(framed) <= step:
            return self._batcher.run(framed, is_wanted)
        starts = range(0, len(framed), step)
        parts = [self._batcher.run(framed[start : start + step], is_wanted) for start in starts]
        return Results.join(parts) if parts else Results.empty(self.model.legend)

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
        if len(images) == 1:
            return [images]
        decoding = self.seconds(images) / len(images) - self.seconds_an_image
        step = self.images_a_slice
        if decoding * step > _SLICE_SECONDS:
            step = max(1, int(_SLICE_SECONDS / decoding))
        return [images[start : start + step] for start in range(0, len(images), step)]

    def _images_in(self, seconds: float, most: int) -> int:
        return max(1, min(most, int(seconds / self.seconds_an_image)))
