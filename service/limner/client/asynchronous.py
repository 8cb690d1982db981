import asyncio
from functools import cached_property
from typing import Any, NamedTuple, Self

import grpc
import numpy as np

from limner.client.connection import DEFAULT_TARGET, DEFAULT_TIMEOUT, Connection, Target, Tls
from limner.client.requests import Batch, explain_request
from limner.images.sources import ImageBatch, ImageSource, array_or_list, checked_image
from limner.results.explanation import Explanation
from limner.results.prediction import Prediction
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from limner.v1.classifier_pb2_grpc import ClassifierServiceStub


class _Waiter(NamedTuple):
    image: ImageSource
    future: asyncio.Future[Prediction]


_Options = tuple[int, str, float | None]  # top_k, model, timeout


class AsyncClient:
    """`Client` for asyncio, with the same arguments. Use it as an async context manager.

    `classify` calls made in one turn of the event loop travel as one message. The busier the loop,
    the more calls share a turn; a lone call waits for nothing.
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
        self._gathering: dict[_Options, list[_Waiter]] = {}
        self._sending: set[asyncio.Task[None]] = set()

    async def classify(
        self, image: ImageSource, *, top_k: int = 0, model: str = "", timeout: float | None = None
    ) -> Prediction:
        loop, options = asyncio.get_running_loop(), (top_k, model, timeout)
        # Checked now, so that one caller's mistake cannot fail the message that others share.
        waiter = _Waiter(checked_image(image), loop.create_future())
        if options not in self._gathering:
            self._gathering[options] = []
            task = loop.create_task(self._send_gathered(options))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
        self._gathering[options].append(waiter)
        return await waiter.future

    async def classify_batch(
        self, images: ImageBatch, *, top_k: int = 0, model: str = "", timeout: float | None = None
    ) -> list[Prediction]:
        sources = array_or_list(images)
        batch = Batch(sources, model or self._model, top_k)
        timeout = self._timeout if timeout is None else timeout
        messages = batch.messages()
        may_block = isinstance(sources, list) and not all(
            isinstance(s, bytes | np.ndarray) for s in sources
        )
        with self._connection.errors():
            while (
                message := await asyncio.to_thread(next, messages, None)
                if may_block
                else next(messages, None)
            ):
                positions, request = message
                batch.record(positions, await self._stub.Classify(request, timeout=timeout))
        return batch.predictions

    async def explain(self, image: ImageSource, *, model: str = "") -> Explanation:
        request = await asyncio.to_thread(explain_request, image, model or self._model)
        with self._connection.errors():
            return wire.explanation_from(await self._stub.Explain(request, timeout=self._timeout))

    async def list_models(self) -> list[pb.ModelInfo]:
        with self._connection.errors():
            reply = await self._stub.ListModels(pb.ListModelsRequest(), timeout=self._timeout)
        return list(reply.models)

    async def close(self) -> None:
        """Lets the `classify` calls under way finish first."""
        await asyncio.gather(*self._sending)
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _send_gathered(self, options: _Options) -> None:
        top_k, model, timeout = options
        waiters = [waiter for waiter in self._gathering.pop(options) if not waiter.future.done()]
        try:
            images = [waiter.image for waiter in waiters]
            predictions = await self.classify_batch(
                images, top_k=top_k, model=model, timeout=timeout
            )
            for (_, future), prediction in zip(waiters, predictions, strict=True):
                if not future.done():  # its caller may have been cancelled meanwhile
                    future.set_result(prediction)
        except Exception as error:
            for _, future in waiters:
                if not future.done():
                    future.set_exception(error)
        except asyncio.CancelledError:
            for _, future in waiters:
                future.cancel()
            raise

    @cached_property
    def _channel(self) -> Any:
        """Opened on first use, as a channel belongs to the loop that is running then."""
        return self._connection.open(grpc.aio)

    @cached_property
    def _stub(self) -> ClassifierServiceStub:
        return ClassifierServiceStub(self._channel)
