"""A loaded model: classifies in the caller's process."""

import dataclasses
import math
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from limner.arrays import Pixels
from limner.cpus import available_cpus
from limner.errors import InvalidInputError
from limner.images.preparing import prepare, prepare_one
from limner.images.sources import ImageBatch, ImageSource, array_or_list
from limner.model.card import Thresholds
from limner.model.explaining import Explainer
from limner.model.file import ModelFile, ModelSource
from limner.model.parity import check_parity
from limner.model.providers import Session, short_name
from limner.results.explanation import Explanation
from limner.results.prediction import Prediction
from limner.results.table import COLUMNS, Legend, Results

# A run's intermediate tensors should fit in cache, and the runtime's arena keeps its peak.
_PIXELS_A_RUN = 64 * 28 * 28
_PIXELS_A_DEVICE_RUN = 4096 * 28 * 28  # an H100 gains little from more
_SECONDS_A_RUN = 0.03  # in a server, small calls wait for it
_MOST_IMAGES_A_TASK = 256
_LEAST_SECONDS_A_TASK = 0.003  # less is not worth a thread
_TASKS_A_THREAD = 4  # so that the threads finish together
_SECONDS_A_FILE = 0.0005  # a guess, before any is opened

Part = TypeVar("Part")


def overridden(
    thresholds: Thresholds, min_confidence: float | None, max_strangeness: float | None
) -> Thresholds:
    """`thresholds`, with whichever of the two are given in their place."""
    if not (0 <= (min_confidence or 0) <= 1 and (max_strangeness or 0) >= 0):
        raise InvalidInputError("min_confidence must be from 0 to 1, max_strangeness 0 or more")
    return Thresholds(
        thresholds.min_confidence if min_confidence is None else min_confidence,
        thresholds.max_strangeness if max_strangeness is None else max_strangeness,
    )


class Model:
    """Immutable, thread-safe and picklable. Make one with `Model.load`."""

    def __init__(
        self,
        file: ModelFile,
        *,
        provider: str = "cpu",
        device: int = 0,
        threads: int | None = None,
        min_confidence: float | None = None,
        max_strangeness: float | None = None,
    ) -> None:
        self.file = file
        self.name, self.version, self.card = file.name, file.version, file.card
        self.labels, self.framing = file.card.labels, file.card.framing
        self.legend = Legend(file.name, file.version, file.card.labels, file.card.signs)
        self.thresholds = overridden(file.card.thresholds, min_confidence, max_strangeness)
        self.provider, self._device, self._threads = short_name(provider), device, threads
        self._timings: dict[int, float] = {}
        self._session = Session(file.graph(), provider, dataclasses.asdict(self.thresholds), device)
        if self.provider != "cpu":
            check_parity(self._session, file, self.provider)

    @classmethod
    def load(
        cls,
        source: ModelSource = "fashion",
        *,
        provider: str = "cpu",
        threads: int | None = None,
        min_confidence: float | None = None,
        max_strangeness: float | None = None,
    ) -> "Model":
        """Loads a file or a bundled model. The last two arguments override the card's thresholds.

        Large batches are shared among `threads`, by default one for each available CPU.
        """
        return cls(
            ModelFile.read(source),
            provider=provider,
            threads=threads,
            min_confidence=min_confidence,
            max_strangeness=max_strangeness,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        options: dict[str, Any] = {
            "provider": self.provider,
            "device": self._device,
            "threads": self._threads,
        }
        return partial(Model, **options, **dataclasses.asdict(self.thresholds)), (self.file,)

    def classify(self, image: ImageSource, *, top_k: int = 0) -> Prediction:
        return self._results([image]).predictions(top_k)[0]

    def classify_batch(self, images: ImageBatch, *, top_k: int = 0) -> list[Prediction]:
        parts = self._in_parts(images, lambda part: self._results(part).predictions(top_k))
        return [prediction for part in parts for prediction in part]

    def results(self, images: ImageBatch) -> Results:
        """`classify_batch` in columns, with every class's score."""
        return Results.join(self._in_parts(images, self._results))

    def explain(self, image: ImageSource) -> Explanation:
        """Raises UnreadableImageError where `classify` would say UNREADABLE."""
        return self.explain_framed(prepare_one(image, self.framing))

    def explain_framed(self, framed: Pixels) -> Explanation:
        return self._explainer.explain(framed, self.run(framed[None]))

    def run(self, framed: Pixels) -> Results:
        """Runs the graph on framed images, on the calling thread."""
        if (count := len(framed)) < 2:
            return self._run_once(framed) if count else Results.empty(self.legend)
        step = self.images_a_run
        return Results.join([self._run_once(framed[i : i + step]) for i in range(0, count, step)])

    def seconds_a_run(self, count: int) -> float:
        """Measures a run of that many images, once. The first two of a shape plan and allocate."""
        if count not in self._timings:
            # A thread's own time does not grow on a busy machine, but on Windows it is too coarse.
            is_own_time = self.provider == "cpu" and sys.platform != "win32"
            clock = time.thread_time if is_own_time else time.perf_counter
            grey, times = np.full((count, *self.framing.shape), 128, np.uint8), []
            for _ in range(3):
                started = clock()
                self._run_once(grey)
                times.append(clock() - started)
            self._timings[count] = min(times)
        return self._timings[count]

    @cached_property
    def images_a_run(self) -> int:
        """A power of two, measured on first use: a network's work is not told by its frame."""
        is_cpu, pixels = self.provider == "cpu", self.framing.height * self.framing.width
        most = max(4, (_PIXELS_A_RUN if is_cpu else _PIXELS_A_DEVICE_RUN) // pixels)
        count = 1
        while 2 * count <= most:
            seconds = count * self.seconds_a_run(1) if is_cpu else self.seconds_a_run(count)
            if 2 * seconds > _SECONDS_A_RUN:
                break
            count *= 2
        return count

    @cached_property
    def seconds_an_image(self) -> float:
        """What a framed image costs in a batch."""
        return self.seconds_a_run(self.images_a_run) / self.images_a_run

    def _run_once(self, framed: Pixels) -> Results:
        count = len(framed)
        # A device plans anew for each batch shape, so it only ever sees powers of two.
        if self.provider == "cpu" or not (missing := (1 << (count - 1).bit_length()) - count):
            return Results.of(self.legend, self._session.run(COLUMNS, framed))
        padding = np.zeros((missing, *framed.shape[1:]), np.uint8)
        return self._run_once(np.concatenate([framed, padding])).rows(0, count)

    def _results(self, images: Sequence[ImageSource] | Pixels) -> Results:
        framed, errors = prepare(images, self.framing)
        return self.run(framed).with_unreadable(errors)

    def _in_parts(
        self, images: ImageBatch, work: Callable[[Sequence[ImageSource] | Pixels], Part]
    ) -> list[Part]:
        batch = array_or_list(images)
        step = self._images_a_task(batch)
        parts = [batch[start : start + step] for start in range(0, len(batch), step)] or [batch]
        if len(parts) == 1 or self._thread_count == 1:
            return list(map(work, parts))
        with ThreadPoolExecutor(self._thread_count) as pool:
            return list(pool.map(work, parts))

    def _images_a_task(self, batch: Sequence[ImageSource] | Pixels) -> int:
        if self.provider != "cpu":
            return max(_MOST_IMAGES_A_TASK, self.images_a_run)
        if len(batch) < 2 or self._thread_count == 1:
            return _MOST_IMAGES_A_TASK
        seconds = self.seconds_an_image + _SECONDS_A_FILE * isinstance(batch, list)
        even_share = len(batch) / (_TASKS_A_THREAD * self._thread_count)
        return math.ceil(min(_MOST_IMAGES_A_TASK, max(even_share, _LEAST_SECONDS_A_TASK / seconds)))

    @cached_property
    def _thread_count(self) -> int:
        return self._threads or available_cpus()

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.file)
