"""Decides where a request's work is done.

A hop to a thread and back costs about as much as a small call. So the small calls that arrive in
one turn of the event loop run together, on the loop. Any other gets a thread, as it would in gRPC.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from aiohttp import web

from limner.errors import LimnerError
from limner.results.table import Results
from limner.server.core.admission import MAX_CALLS
from limner.server.core.calls import Call
from limner.server.core.served import Images, together
from limner.server.core.service import Service
from limner.server.http.bodies import inflate
from limner.server.http.exchange import Job, Request, Route

_SMALL_BYTES = 2**17  # of a body or a reply: parsing or writing it does not hold up the loop
_TINY_BYTES = 2**12
_CALLS_A_TURN = 64
_SECONDS_A_GROUP = 0.0015  # within what the request path takes for quick


class _Waiting(NamedTuple):
    call: Call
    job: Job
    results: asyncio.Future[Results | None]  # None if it needs a thread after all


class Dispatcher:
    def __init__(self, service: Service) -> None:
        self._service, self._loop = service, asyncio.get_running_loop()
        self._gathered: list[_Waiting] = []
        # Started only as needed. More than can be admitted, so that a refusal finds one at once.
        self._threads = ThreadPoolExecutor(2 * MAX_CALLS, "http")

    async def answer(self, call: Call, route: Route, request: Request) -> web.Response:
        encoding = request.headers.get("Content-Encoding", "identity")
        if route.is_slow or len(request.body) > _SMALL_BYTES or encoding != "identity":
            return await self._on_a_thread(self._answer_slowly, call, route, request, encoding)
        job = route.answer(call, request)
        if not isinstance(job, Job):
            return job
        if job.reply_bytes <= _SMALL_BYTES:
            results = await self._gather(call, job)
            if results is not None:
                return job.respond([job.encode(results)])
        return await self._on_a_thread(self._run, call, job)

    async def _on_a_thread(self, work: Callable[..., web.Response], *given: object) -> web.Response:
        try:
            return await self._loop.run_in_executor(self._threads, work, *given)
        except LimnerError as error:
            # A future and its error refer to each other, and would keep the body for a long time.
            error.__context__ = error.__traceback__ = None
            raise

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
        self._gathered.append(waiting := _Waiting(call, job, self._loop.create_future()))
        return waiting.results

    def _run_gathered(self) -> None:
        turn, self._gathered = self._gathered[:_CALLS_A_TURN], self._gathered[_CALLS_A_TURN:]
        if self._gathered:
            self._loop.call_soon(self._run_gathered)
        refused = self._run_together(_merged(turn))
        # Perhaps only one of them was too slow, or there is room for only some.
        self._run_together([[waiting] for group in refused for waiting in group])

    def _run_together(self, groups: list[list[_Waiting]]) -> list[list[_Waiting]]:
        """Each group goes down the request path as one call. Gives those to split and try again."""
        requests = [(group[0].call, group[0].job.served, _images(group)) for group in groups]
        try:
            answers = self._service.classify_together(requests) if requests else []
        except Exception:  # each will run alone, so only the one at fault fails, and is logged
            answers = [None] * len(groups)
        refused = []
        for group, results in zip(groups, answers, strict=True):
            if len(group) == 1:
                group[0].results.set_result(results)
            elif results is None:
                refused.append(group)
            else:
                start = 0
                for _, job, future in group:
                    future.set_result(results.rows(start, start := start + len(job.images)))
        return refused


def _merged(turn: list[_Waiting]) -> list[list[_Waiting]]:
    """Groups the calls that have one tiny image, as checking and admitting each would take longer
    than running it."""
    groups: list[list[_Waiting]] = []
    alike: dict[object, list[_Waiting]] = defaultdict(list)
    for waiting in turn:
        served, images = waiting.job[:2]
        shape = images.shape if isinstance(images, np.ndarray) else None
        if len(images) == 1 and (math.prod(shape) if shape else len(images[0])) <= _TINY_BYTES:
            alike[served, shape].append(waiting)
        else:
            groups.append([waiting])
    for same in alike.values():
        job = same[0].job
        step = max(1, int(_SECONDS_A_GROUP / job.served.seconds(job.images)))
        groups += (same[start : start + step] for start in range(0, len(same), step))
    return groups


def _images(group: list[_Waiting]) -> Images:
    return together([waiting.job.images for waiting in group])
