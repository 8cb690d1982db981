import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import chain
from typing import Any, Self

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from limner.client.balancing import MAX_WIDTH, PROBE_OPTIONS, Balancer, Metadata
from limner.client.connection import DEFAULT_TARGET, DEFAULT_TIMEOUT, Connection, Target
from limner.client.requests import Batch, Message, Requests
from limner.client.retrying import UNREACHED, UNREACHED_OR_REFUSED, Codes, Retries
from limner.client.tls import Tls
from limner.images.sources import ImageBatch, ImageSource
from limner.results.explanation import Explanation
from limner.results.prediction import Prediction
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire


class Client:
    """A thread-safe client. A failed call raises ServiceError.

    `target` is HOST:PORT, or several; calls are shared among all of their addresses and workers.
    `model` and `timeout` (seconds for each message, retries included) are defaults that a call may
    override. The thresholds replace the server's, for this client's calls.
    """

    def __init__(
        self,
        target: Target = DEFAULT_TARGET,
        *,
        model: str = "",
        timeout: float = DEFAULT_TIMEOUT,
        tls: Tls | None = None,
        min_confidence: float | None = None,
        max_strangeness: float | None = None,
    ) -> None:
        self._requests = Requests(
            model, timeout, min_confidence=min_confidence, max_strangeness=max_strangeness
        )
        self._balancer = Balancer(Connection(target, tls), grpc, _probe)

    def classify(
        self, image: ImageSource, *, top_k: int = 0, model: str = "", timeout: float | None = None
    ) -> Prediction:
        return self.classify_batch([image], top_k=top_k, model=model, timeout=timeout)[0]

    def classify_batch(
        self, images: ImageBatch, *, top_k: int = 0, model: str = "", timeout: float | None = None
    ) -> list[Prediction]:
        batch = self._requests.batch(images, (top_k, model, timeout), self._balancer.width)
        messages = batch.messages()
        for message in messages:
            if batch.is_whole_in(message) or not batch.pace.is_known:
                self._send(batch, message, UNREACHED)
            else:
                self._send_side_by_side(batch, chain([message], messages))
        return batch.predictions

    def explain(self, image: ImageSource, *, model: str = "") -> Explanation:
        """Raises UnreadableImageError where `classify` would say UNREADABLE."""
        request = self._requests.explain(image, model)
        return wire.explanation_from(self._call("Explain", request, self._requests.timeout))

    def list_models(self) -> list[pb.ModelInfo]:
        return list(self._call("ListModels", pb.ListModelsRequest(), self._requests.timeout).models)

    def is_serving(self) -> bool:
        reply = self._call("Check", HealthCheckRequest(), self._requests.timeout, codes=frozenset())
        return bool(reply.status == HealthCheckResponse.SERVING)

    def close(self) -> None:
        for channel in self._balancer.close():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send_side_by_side(self, batch: Batch, messages: Iterable[Message]) -> None:
        threads = ThreadPoolExecutor(MAX_WIDTH)
        sending: set[Future[None]] = set()
        try:
            for message in messages:
                while len(sending) >= batch.width_for(message):
                    sending = _await_one(sending)
                sending.add(threads.submit(self._send, batch, message, UNREACHED_OR_REFUSED))
            while sending:
                sending = _await_one(sending)
        finally:
            threads.shutdown(wait=False)

    def _send(self, batch: Batch, message: Message, codes: Codes) -> None:
        sent_at = time.monotonic()
        try:
            reply = self._call("Classify", message.request, batch.timeout, codes)
        except grpc.RpcError:
            batch.pace.forget()
            raise
        batch.record(message, reply, sent_at)

    def _call(self, method: str, request: object, timeout: float, codes: Codes = UNREACHED) -> Any:
        retries = Retries(self._balancer, timeout, codes)
        while self._balancer.is_connecting(retries.deadline):
            time.sleep(0.001)
        while True:
            with retries as link:
                return link.methods[method](request, timeout=retries.seconds_left())
            time.sleep(retries.pause)


def _await_one(sending: set[Future[None]]) -> set[Future[None]]:
    done, left = wait(sending, return_when=FIRST_COMPLETED)
    for future in done:
        future.result()
    return left


def _probe(check: Any, then: Callable[[Metadata], None]) -> None:
    call = check.future(HealthCheckRequest(), **PROBE_OPTIONS)
    call.add_done_callback(lambda done: then(done.trailing_metadata() or ()))
