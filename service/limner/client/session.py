"""The part of an `AsyncClient` that belongs to one event loop: channels, tasks and futures."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

import grpc
import numpy as np
from grpc_health.v1.health_pb2 import HealthCheckRequest

from limner.client.balancing import PROBE_OPTIONS, Balancer, Metadata
from limner.client.connection import Connection
from limner.client.requests import Batch, Message, Options, Requests
from limner.client.retrying import UNREACHED, UNREACHED_OR_REFUSED, Codes, Retries
from limner.images.sources import ImageBatch, ImageSource
from limner.results.prediction import Prediction

_IN_MEMORY = np.ndarray, bytes
_Tasks = set[asyncio.Task[None]]
_Waiter = tuple[ImageSource, asyncio.Future[Prediction]]


class Session:
    def __init__(self, connection: Connection, requests: Requests) -> None:
        self._loop, self._requests = asyncio.get_running_loop(), requests
        self._gathering: dict[Options, list[_Waiter]] = {}
        self._finishing: _Tasks = set()  # what closing waits for
        self._probes: _Tasks = set()
        self._balancer = Balancer(connection, grpc.aio, self._probe)

    def gather(self, image: ImageSource, options: Options) -> asyncio.Future[Prediction]:
        """Classifies the image with the others of this turn of the loop."""
        if (waiters := self._gathering.get(options)) is None:
            waiters = self._gathering[options] = []
            _start(self._send_gathered(options), self._finishing)
        future = self._loop.create_future()
        waiters.append((image, future))
        return future

    async def classify_batch(self, images: ImageBatch, options: Options) -> list[Prediction]:
        batch = self._requests.batch(images, options, self._balancer.width)
        messages = batch.messages()
        may_block = isinstance(batch.images, list) and not all(
            isinstance(image, _IN_MEMORY) for image in batch.images
        )
        sending: _Tasks = set()
        try:
            while (
                message := await asyncio.to_thread(next, messages, None)
                if may_block
                else next(messages, None)
            ):
                if batch.is_whole_in(message):
                    await self._send(batch, message, UNREACHED)
                    return batch.predictions
                if not batch.pace.is_known:
                    await self._send(batch, message, UNREACHED)
                    continue
                while len(sending) >= batch.width_for(message):
                    done, _ = await asyncio.wait(sending, return_when=asyncio.FIRST_COMPLETED)
                    await asyncio.gather(*done)
                    sending -= done
                sending.add(asyncio.create_task(self._send(batch, message, UNREACHED_OR_REFUSED)))
            await asyncio.gather(*sending)
        finally:
            for task in sending:
                task.cancel()
        return batch.predictions

    async def call(
        self, method: str, request: object, timeout: float, codes: Codes = UNREACHED
    ) -> Any:
        retries = Retries(self._balancer, timeout, codes)
        while self._balancer.is_connecting(retries.deadline):
            await asyncio.sleep(0.001)
        while True:
            with retries as link:
                return await link.methods[method](request, timeout=retries.seconds_left())
            await asyncio.sleep(retries.pause)

    def tidy_after(self, ended: "Session") -> None:
        """Closes the channels of a session whose loop can no longer do it."""
        for channel in ended._balancer.close():
            _start(channel.close(), self._finishing)

    async def close(self) -> None:
        await asyncio.gather(*self._finishing)
        channels = self._balancer.close()
        for probe in self._probes:
            probe.cancel()
        await asyncio.gather(*self._probes, return_exceptions=True)
        for channel in channels:
            await channel.close()

    async def _send(self, batch: Batch, message: Message, codes: Codes) -> None:
        sent_at = time.monotonic()
        try:
            reply = await self.call("Classify", message.request, batch.timeout, codes)
        except grpc.RpcError:
            batch.pace.forget()
            raise
        batch.record(message, reply, sent_at)

    async def _send_gathered(self, options: Options) -> None:
        waiters = [
            (image, future) for image, future in self._gathering.pop(options) if not future.done()
        ]
        try:
            images = [image for image, _ in waiters]
            predictions = await self.classify_batch(images, options)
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

    def _probe(self, check: Any, then: Callable[[Metadata], None]) -> None:
        async def probe() -> None:
            call = check(HealthCheckRequest(), **PROBE_OPTIONS)
            try:
                await call
                then(await call.trailing_metadata())
            except grpc.RpcError:
                then(())

        _start(probe(), self._probes)


def _start(work: Coroutine[Any, Any, None], tasks: _Tasks) -> None:
    """A loop holds its tasks only weakly."""
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
