from typing import Self

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from limner.client.connection import DEFAULT_TARGET, DEFAULT_TIMEOUT, Connection, Target, Tls
from limner.client.requests import Batch, explain_request
from limner.images.sources import ImageBatch, ImageSource, array_or_list
from limner.results.explanation import Explanation
from limner.results.prediction import Prediction
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from limner.v1.classifier_pb2_grpc import ClassifierServiceStub


class Client:
    """A thread-safe client. A failed call raises ServiceError.

    `target` is HOST:PORT, or several; calls are shared among all of their addresses. `model` and
    `timeout` (seconds for each message, retries included) are defaults that a call may override.
    """

    def __init__(
        self,
        target: Target = DEFAULT_TARGET,
        *,
        model: str = "",
        timeout: float = DEFAULT_TIMEOUT,
        tls: Tls | None = None,
    ) -> None:
        self._model, self._timeout = model, timeout
        self._connection = Connection(target, tls)
        self._channel = self._connection.open(grpc)
        self._stub = ClassifierServiceStub(self._channel)

    def classify(
        self, image: ImageSource, *, top_k: int = 0, model: str = "", timeout: float | None = None
    ) -> Prediction:
        return self.classify_batch([image], top_k=top_k, model=model, timeout=timeout)[0]

    def classify_batch(
        self, images: ImageBatch, *, top_k: int = 0, model: str = "", timeout: float | None = None
    ) -> list[Prediction]:
        batch = Batch(array_or_list(images), model or self._model, top_k)
        timeout = self._timeout if timeout is None else timeout
        with self._connection.errors():
            for positions, request in batch.messages():
                batch.record(positions, self._stub.Classify(request, timeout=timeout))
        return batch.predictions

    def explain(self, image: ImageSource, *, model: str = "") -> Explanation:
        """Raises UnreadableImageError where `classify` would say UNREADABLE."""
        request = explain_request(image, model or self._model)
        with self._connection.errors():
            return wire.explanation_from(self._stub.Explain(request, timeout=self._timeout))

    def list_models(self) -> list[pb.ModelInfo]:
        with self._connection.errors():
            return list(self._stub.ListModels(pb.ListModelsRequest(), timeout=self._timeout).models)

    def is_serving(self) -> bool:
        check = health_pb2_grpc.HealthStub(self._channel).Check  # type: ignore[attr-defined]
        with self._connection.errors():
            reply = check(health_pb2.HealthCheckRequest(), timeout=self._timeout)
        return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
