"""Decides where a request's work is done.

A hop to a thread and back costs about as much as a small call. So the small calls that arrive in
one turn of the event loop run together, on the loop. Any other gets a thread, as it would in gRPC.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from aiohttp import web

from limner.results.table import Results
from limner.server.core.admission import MAX_CALLS
from limner.server.core.calls import Call
from limner.server.core.service import Service
from limner.server.http.bodies import inflate
from limner.server.http.exchange import Job, Request, Route

_SMALL_BYTES = 2**17  # of a body or a reply: parsing or writing it does not hold up the loop
_CALLS_A_TURN = 64


class Dispatcher:
    def __init__(self, service: Service) -> None:
        self._service, self._loop = service, asyncio.get_running_loop()
        self._gathered: list[tuple[Call, Job, asyncio.Future[Results | None]]] = []
        # Started only as needed. More than can be admitted, so that a refusal finds one at once.
        self._threads = ThreadPoolExecutor(2 * MAX_CALLS, "http")

    async def answer(self, call: Call, route: Route, request: Request) -> web.Response:
        encoding = request.headers.get("Content-Encoding", "identity")
        if route.is_slow or len(request.body) > _SMALL_BYTES or encoding != "identity":
            work = partial(self._answer_slowly, call, route, request, encoding)
            return await self._loop.run_in_executor(self._threads, work)
        job = route.answer(call, request)
        if not isinstance(job, Job):
            return job
        if job.reply_bytes <= _SMALL_BYTES:
            results = await self._gather(call, job)
            if results is not None:
                return job.respond([job.encode(results)])
        return await self._loop.run_in_executor(self._threads, self._run, call, job)

    def _answer_slowly(
        self, call: Call, route: Route, request: Request, encoding: str
    ) -> web.Response:
        if encoding != "identity":
            request.body = inflate(call, encoding, request.take_body())
        job = route.answer(call, request)
        return self._run(call, job) if isinstance(job, Job) else job

    def _run(self, call: Call, job: Job) -> web.Response:
        served, images, encode, respond, reply_bytes = job
        return respond(self._service.classify(call, served, images, encode, reply_bytes))

    def _gather(self, call: Call, job: Job) -> asyncio.Future[Results | None]:
        if not self._gathered:
            self._loop.call_soon(self._run_gathered)
        self._gathered.append((call, job, future := self._loop.create_future()))
        return future

    def _run_gathered(self) -> None:
        turn, self._gathered = self._gathered[:_CALLS_A_TURN], self._gathered[_CALLS_A_TURN:]
        if self._gathered:
            self._loop.call_soon(self._run_gathered)
        requests = [(call, job.served, job.images) for call, job, _ in turn]
        try:
            answers = self._service.classify_together(requests)
        except Exception:  # each now runs alone, so only the one at fault fails, and is logged
            answers = [None] * len(turn)
        for (_, _, future), results in zip(turn, answers, strict=True):
            if not future.cancelled():
                future.set_result(results)
