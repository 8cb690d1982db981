"""The one request path, under both protocols: admit, frame, batch, run."""

import bisect
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple

from limner.arrays import Pixels
from limner.errors import InvalidInputError
from limner.images.preparing import prepare, prepare_one
from limner.limits import MAX_IMAGES
from limner.model.running import Model
from limner.results.explanation import Explanation
from limner.results.table import Results
from limner.server.admission import Admission
from limner.server.batching import Batcher
from limner.server.errors import CallerLeftError, UnknownModelError
from limner.server.meter import Meter, Subject
from limner.server.metrics import Series
from limner.server.replies import ReplyEncoder

_LANE_LIMITS = (100_000, 2_000_000)  # pixels, as decoded: thumbnails, pictures, large photos


class Call:
    """One request on its way through a worker."""

    __slots__ = ("is_wanted", "model", "size")

    def __init__(self, size: int, is_wanted: Callable[[], bool]) -> None:
        self.size, self.is_wanted = size, is_wanted
        self.model = ""  # set once it is known to be served, so never a caller's text


class Served(NamedTuple):
    """One version of a model. A call keeps its reference, so a reload cannot split an answer."""

    model: Model
    batcher: Batcher
    replies: ReplyEncoder


class Service:
    def __init__(self, admission: Admission, default_model: str) -> None:
        self.meter = Meter()
        self.models: dict[str, Served] = {}  # replaced whole, never changed in place
        self.default_model = default_model
        self._admission = admission
        # A lane decodes one file at a time. That bounds memory, keeps hundreds of threads from
        # crowding out the one that accepts calls, and lets no small file wait behind a large one.
        self._lanes = [threading.Lock() for _ in range(len(_LANE_LIMITS) + 1)]
        self._explaining = threading.Lock()  # likewise: an explanation runs a copy for each cell

    def add(self, model: Model) -> None:
        self.meter.introduce(model.name)
        observe = partial(self.meter.run, Subject(model.name, model.labels))
        served = Served(
            model, Batcher(model.run, model.images_a_run, observe), ReplyEncoder(model.legend)
        )
        self.models = {**self.models, model.name: served}

    def remove(self, name: str) -> None:
        self.models = {other: served for other, served in self.models.items() if other != name}

    def find(self, call: Call, name: str) -> Served:
        models, name = self.models, name or self.default_model
        if name not in models:
            known = ", ".join(sorted(models))[:1000] or "none"
            raise UnknownModelError(f"there is no model {name[:100]!r}; the models are: {known}")
        call.model = name
        return models[name]

    def classify(
        self, call: Call, served: Served, images: Pixels | Sequence[bytes]
    ) -> tuple[Results | None, dict[int, str]]:
        """The verdicts on the readable images, if any, and the errors of the rest by position."""
        count, model = len(images), served.model
        if not 0 < count <= MAX_IMAGES:
            raise InvalidInputError(f"the request has {count} images; send from 1 to {MAX_IMAGES}")
        parts, errors, gate = [], {}, partial(self._decode_gate, call)
        self._admission.admit(model.name, count, call.size)
        try:
            # Each slice queues afresh, so small requests get their turn within a huge one.
            for start in range(0, count, model.images_a_run):
                framed, bad = prepare(
                    images[start : start + model.images_a_run], model.framing, gate
                )
                if len(framed):
                    parts.append(served.batcher.run(framed, call.is_wanted))
                if bad:
                    errors.update({start + position: error for position, error in bad.items()})
                    self.meter.unreadable(model.name, len(bad))
        finally:
            self._admission.release(model.name, count, call.size)
        return Results.join(parts) if parts else None, errors

    def explain(self, call: Call, served: Served, image: Pixels | bytes) -> Explanation:
        model = served.model
        self._admission.admit(model.name, 1, call.size)
        try:
            gate = partial(self._decode_gate, call)
            framed = prepare_one(image, model.framing, gate)
            with _turn(self._explaining, call):
                return model.explain_framed(framed)
        finally:
            self._admission.release(model.name, 1, call.size)

    def series(self) -> Series:
        queued = self._admission.queued_images
        return self.meter.series() | {
            ("queued_images", name): [queued(name)] for name in self.models
        }

    def _decode_gate(self, call: Call, pixels: int) -> AbstractContextManager[object]:
        return _turn(self._lanes[bisect.bisect(_LANE_LIMITS, pixels)], call)


@contextmanager
def _turn(lock: threading.Lock, call: Call) -> Iterator[None]:
    with lock:
        if not call.is_wanted():
            raise CallerLeftError
        yield
