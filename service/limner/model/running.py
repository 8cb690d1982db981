"""A loaded model: classifies in the caller's process."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np

from limner.arrays import Pixels
from limner.cpus import available_cpus
from limner.errors import InvalidInputError
from limner.images.preparing import prepare, prepare_one
from limner.images.sources import ImageBatch, ImageSource, array_or_list
from limner.model.explaining import Explainer
from limner.model.file import ModelFile, ModelSource
from limner.model.parity import check_parity
from limner.model.providers import Session, short_name
from limner.results.explanation import Explanation
from limner.results.prediction import Prediction, Verdicts

# A run's intermediate tensors should fit in cache, and the runtime's arena keeps its peak.
_PIXELS_A_RUN = 64 * 28 * 28
_PIXELS_A_DEVICE_RUN = 1024 * 28 * 28
_IMAGES_A_THREAD_TASK = 256


class Model:
    """Immutable and thread-safe. Make one with `Model.load`."""

    def __init__(
        self,
        file: ModelFile,
        *,
        provider: str = "cpu",
        threads: int | None = None,
        min_confidence: float | None = None,
        max_strangeness: float | None = None,
    ) -> None:
        given = {"min_confidence": min_confidence, "max_strangeness": max_strangeness}
        overrides = {name: value for name, value in given.items() if value is not None}
        if not (0 <= (min_confidence or 0) <= 1 and (max_strangeness or 0) >= 0):
            raise InvalidInputError("min_confidence must be from 0 to 1, max_strangeness 0 or more")
        self.file = file
        self.name, self.version, self.card = file.name, file.version, file.card
        self.labels, self.framing = file.card.labels, file.card.framing
        self.thresholds = dataclasses.replace(file.card.thresholds, **overrides)
        self.provider = short_name(provider)
        pixels_a_run = _PIXELS_A_RUN if self.provider == "cpu" else _PIXELS_A_DEVICE_RUN
        self.images_a_run = max(4, pixels_a_run // (self.framing.height * self.framing.width))
        self._threads = threads or available_cpus()
        self._session = Session(file.data, provider, dataclasses.asdict(self.thresholds))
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

    def classify(self, image: ImageSource, *, top_k: int = 0) -> Prediction:
        return self._classify([image], top_k)[0]

    def classify_batch(self, images: ImageBatch, *, top_k: int = 0) -> list[Prediction]:
        batch = array_or_list(images)
        step = _IMAGES_A_THREAD_TASK
        parts = [batch[start : start + step] for start in range(0, len(batch), step)]
        classify = partial(self._classify, top_k=top_k)
        if len(parts) < 2 or self._threads == 1:
            return [prediction for part in parts for prediction in classify(part)]
        with ThreadPoolExecutor(self._threads) as pool:
            return [prediction for part in pool.map(classify, parts) for prediction in part]

    def explain(self, image: ImageSource) -> Explanation:
        """Raises UnreadableImageError where `classify` would say UNREADABLE."""
        return self.explain_framed(prepare_one(image, self.framing))

    def explain_framed(self, framed: Pixels) -> Explanation:
        return self._explainer.explain(framed, self.run(framed[None]))

    def run(self, framed: Pixels) -> Verdicts:
        """Runs the graph on one or more framed images, on the calling thread."""
        step = self.images_a_run
        if len(framed) > step:
            return Verdicts.join(
                [self.run(framed[i : i + step]) for i in range(0, len(framed), step)]
            )
        if self.provider == "cpu":
            return Verdicts._make(self._session.run(Verdicts._fields, framed))
        # A device plans anew for each batch shape, so it only ever sees the warmed ones.
        padded = np.resize(
            framed, (min(step, 1 << (len(framed) - 1).bit_length()), *framed.shape[1:])
        )
        return Verdicts._make(self._session.run(Verdicts._fields, padded)).rows(0, len(framed))

    def warm_up(self) -> None:
        """Runs each batch shape once, so that no caller pays for a first time."""
        powers = range((self.images_a_run - 1).bit_length())
        for count in (self.images_a_run, *(1 << power for power in powers)):
            self.run(np.zeros((count, *self.framing.shape), np.uint8))

    def _classify(self, images: Sequence[ImageSource] | Pixels, top_k: int) -> list[Prediction]:
        framed, errors = prepare(images, self.framing)
        predictions = self.run(framed).predictions(self.labels, top_k) if len(framed) else []
        for position, error in errors.items():
            predictions.insert(position, Prediction.unreadable(error))
        return predictions

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.file)
