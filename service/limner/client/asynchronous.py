import asyncio
from typing import Self

from limner.client.connection import DEFAULT_TARGET, DEFAULT_TIMEOUT, Connection, Target
from limner.client.requests import Requests, is_plain
from limner.client.session import Session
from limner.client.tls import Tls
from limner.images.sources import ImageBatch, ImageSource, checked_image
from limner.results.explanation import Explanation
from limner.results.prediction import Prediction
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire


class AsyncClient:
    """`Client` for asyncio, with the same arguments. Use it as an async context manager.

    `classify` calls made in one turn of the event loop travel together. The busier the loop, the
    more calls share a turn; a lone call waits for nothing. Each loop gets its own connections.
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
        self._connection = Connection(target, tls)
        self._sessions: dict[asyncio.AbstractEventLoop, Session] = {}

    async def classify(
        self, image: ImageSource, *, top_k: int = 0, model: str = "", timeout: float | None = None
    ) -> Prediction:
        # Checked now, so that one caller's mistake cannot fail the message that others share.
        checked = image if is_plain(image) else checked_image(image)
        return await self._session().gather(checked, (top_k, model, timeout))

    async def classify_batch(
        self, images: ImageBatch, *, top_k: int = 0, model: str = "", timeout: float | None = None
    ) -> list[Prediction]:
        return await self._session().classify_batch(images, (top_k, model, timeout))

    async def explain(self, image: ImageSource, *, model: str = "") -> Explanation:
        request = await asyncio.to_thread(self._requests.explain, image, model)
        return wire.explanation_from(
            await self._session().call("Explain", request, self._requests.timeout)
        )

    async def list_models(self) -> list[pb.ModelInfo]:
        reply = await self._session().call(
            "ListModels", pb.ListModelsRequest(), self._requests.timeout
        )
        return list(reply.models)

    async def close(self) -> None:
        """Lets the `classify` calls under way finish first. A later call connects again."""
        session = self._session()
        del self._sessions[asyncio.get_running_loop()]
        await session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _session(self) -> Session:
        """The running loop's. A new one closes those that ended loops have left behind."""
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            session = self._sessions[loop] = Session(self._connection, self._requests)
            for other in list(self._sessions):
                if other.is_closed() and (ended := self._sessions.pop(other, None)):
                    session.tidy_after(ended)
        return self._sessions[loop]
