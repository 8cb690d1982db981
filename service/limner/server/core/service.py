"""The one request path, under every protocol and transport."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

import numpy as np

from limner.errors import InvalidInputError
from limner.images.costs import pixels_cost
from limner.images.preparing import Admit, Prepared, prepare
from limner.limits import MAX_CALL_SECONDS, MAX_IMAGES, MAX_REPLY_BYTES
from limner.results.explanation import Explanation
from limner.results.table import Results
from limner.server.core.admission import Admission
from limner.server.core.calls import Call, Calls
from limner.server.core.explainers import Explainers
from limner.server.core.lanes import Lanes, Turns, quick_turn
from limner.server.core.served import Images, Served
from limner.server.core.sharing import Helpers, SharedCall
from limner.server.errors import OverloadedError, UnknownModelError
from limner.server.metrics.definitions import Series
from limner.server.metrics.meter import Meter

_WORTH_SHARING_SECONDS = 0.0003  # handing a call to another worker costs about half of this
_QUICK_SECONDS = 0.005
_SMALL_REPLY_BYTES = 2**16  # not worth accounting for

Part = TypeVar("Part")


class Service:
    def __init__(
        self,
        admission: Admission,
        default_model: str,
        helpers: Helpers | None = None,
    ) -> None:
        self.meter = Meter()
        self.calls = Calls(admission, self.meter)
        self.models: dict[str, Served] = {}  # replaced whole, never changed in place
        self.default_model = default_model
        # Each is told of every slice: the images as they were sent, and their results.
        self.observers: list[Callable[[Images, Results], None]] = []
        self.readiness_observers: list[Callable[[], None]] = []
        self._admission, self._helpers = admission, helpers
        self.lanes, self._explainers = Lanes(), Explainers()
        self._is_draining = False

    @property
    def is_ready(self) -> bool:
        return bool(self.models) and not self._is_draining

    def add(self, served: Served) -> None:
        self.meter.introduce(served.model.name)
        self.models = {**self.models, served.model.name: served}
        self._announce()

    def remove(self, name: str) -> None:
        self.models = {other: served for other, served in self.models.items() if other != name}
        self._announce()

    def drain(self) -> None:
        """Reports not ready, and goes on serving while balancers take note."""
        self._is_draining = True
        self._announce()

    def close(self) -> None:
        """Refuses new calls."""
        self.drain()
        self.calls.is_closed = True

    def call(
        self,
        method: str,
        is_wanted: Callable[[], bool],
        headers: Mapping[str, str] | None = None,
        route: str = "",
    ) -> Call:
        """A transport does all its work on a request within one of these."""
        return Call(self.calls, method, is_wanted, headers, route)

    def find(self, call: Call, name: str) -> Served:
        models, name = self.models, name or self.default_model
        if name not in models:
            known = ", ".join(sorted(models))[:1000] or "none"
            raise UnknownModelError(f"there is no model {name[:100]!r}; the models are: {known}")
        call.model = name
        return models[name]

    def classify(
        self,
        call: Call,
        served: Served,
        images: Images,
        encode: Callable[[Results], Part],
        reply_bytes: int = 0,
    ) -> list[Part]:
        """Gives what `encode` makes of each slice of the images, so that all their scores never
        exist at once. `reply_bytes` is about what those parts will take."""
        if not 0 < (count := len(images)) <= served.most_images:
            raise _too_many(count, served.most_images)
        if reply_bytes > _SMALL_REPLY_BYTES:
            _hold_reply(call, reply_bytes)
        release = self._admit(call, served, count, count * served.seconds_an_image)
        try:
            if count > 1 and len(slices := served.slices(images)) > 1:
                return self._in_slices(call, served, slices, encode)
            # A lone call is quickest here. With company, it leaves this core to the others.
            results = self._helped(call, served, images) if len(self.calls.open) > 1 else None
            if results is None:
                results = self.results(served, call.is_wanted, images)
            return [self._finish(encode, images, results)]
        finally:
            release()

    def classify_together(
        self, requests: Sequence[tuple[Call, Served, Images]]
    ) -> list[Results | None]:
        """For a thread that serves many calls: the quick ones share a run. The others get None,
        and are for `classify`."""
        answers: list[Results | None] = [None] * len(requests)
        groups: dict[Served, list[tuple[int, Prepared]]] = defaultdict(list)
        with ExitStack() as claims:
            for position, (call, served, images) in enumerate(requests):
                if len(images) and (seconds := served.seconds(images)) <= _QUICK_SECONDS:
                    with suppress(OverloadedError):
                        claims.callback(self._admit(call, served, len(images), seconds))
                        groups[served].append((position, _prepare(served, images, quick_turn)))
            for served, group in groups.items():
                batch = np.concatenate([prepared.framed for _, prepared in group])
                results, start = served.run(batch, lambda: True), 0
                for position, (framed, errors) in group:
                    own = results.rows(start, start := start + len(framed)).with_unreadable(errors)
                    answers[position] = self._finish(lambda same: same, requests[position][2], own)
        return answers

    def explain(
        self, call: Call, served: Served, image: Images, judge: Callable[[Results], Results]
    ) -> Explanation | Results:
        """Explains what `judge` makes of one image's results; gives those if it is unreadable."""
        release = self._admit(call, served, 1, served.seconds_to_explain)
        try:
            with Turns(self.lanes, call.is_wanted) as admit:
                framed, errors = _prepare(served, image, admit)
            results = served.run(framed, call.is_wanted).with_unreadable(errors)
            results = self._finish(judge, image, results)
            if errors:
                return results
            return self._explainers.explain(served, framed[0], results, call.is_wanted)
        finally:
            release()

    def results(self, served: Served, is_wanted: Callable[[], bool], images: Images) -> Results:
        """Frames and runs one slice in this worker."""
        if isinstance(images, np.ndarray) and images.shape[1:] == served.model.framing.shape:
            return served.frame_and_run(images, is_wanted)
        with Turns(self.lanes, is_wanted) as admit:
            framed, errors = _prepare(served, images, admit)
        return served.run(framed, is_wanted).with_unreadable(errors)

    def series(self) -> Series:
        queued = self._admission.queued_images
        return self.meter.series() | {
            ("queued_images", name): [queued(name)] for name in self.models
        }

    def _in_slices(
        self, call: Call, served: Served, slices: list[Images], encode: Callable[[Results], Part]
    ) -> list[Part]:
        classify = partial(self.results, served, call.is_wanted)
        finish = partial(self._finish, encode)
        if self._helpers and not call.is_retry:
            return SharedCall(served, slices, classify, finish).parts(self._helpers)
        return [finish(each, classify(each)) for each in slices]

    def _helped(self, call: Call, served: Served, images: Images) -> Results | None:
        if not self._helpers or call.is_retry or served.seconds(images) < _WORTH_SHARING_SECONDS:
            return None
        if not (helper := self._helpers.borrow()):
            return None
        try:
            return helper.classify(served, images)
        finally:
            helper.give_back()

    def _finish(self, encode: Callable[[Results], Part], images: Images, results: Results) -> Part:
        if results.errors:
            self.meter.unreadable(results.legend.model, len(results.errors))
        for observe in self.observers:
            observe(images, results)
        return encode(results)

    def _admit(self, call: Call, served: Served, count: int, seconds: float) -> Callable[[], None]:
        """Gives what releases it."""
        name = served.model.name
        claim = self._admission.take_work(name, count, call.held, seconds, call.is_patient)
        return partial(self._admission.release_work, name, count, claim)

    def _announce(self) -> None:
        for observe in self.readiness_observers:
            observe()


def _too_many(images: int, most: int) -> InvalidInputError:
    reason = f", which is {MAX_CALL_SECONDS} s of this model's work" * (most < MAX_IMAGES)
    return InvalidInputError(f"the request has {images} images; send from 1 to {most}{reason}")


def _hold_reply(call: Call, reply_bytes: int) -> None:
    if reply_bytes > MAX_REPLY_BYTES:
        raise InvalidInputError(
            f"the reply would take {reply_bytes // 2**20} MiB, over the limit of "
            f"{MAX_REPLY_BYTES // 2**20}; send fewer images, or ask for fewer classes of each"
        )
    call.hold_more(reply_bytes)


def _prepare(served: Served, images: Images, admit: Admit) -> Prepared:
    framing = served.model.framing
    if isinstance(images, np.ndarray) and images.shape[1:] != framing.shape:
        with admit(pixels_cost(images, framing)):
            return prepare(images, framing)
    return prepare(images, framing, admit=admit)
