"""The supervisor's handle on one child process. Nothing here blocks."""

import asyncio
import dataclasses
import itertools
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import msgspec

from limner.errors import LimnerError
from limner.server.logs import log
from limner.server.metrics.definitions import Series
from limner.server.processes.messages import HEARTBEAT_SECONDS, REPORT_MARK, Command, Report, line
from limner.server.processes.pulse import Pulse
from limner.server.processes.switchboard import Wiring
from limner.server.settings import Settings

_SCRAPE_SECONDS = 2
_COUNTING_SECONDS = 2  # a child that dies takes with it only what it has counted since
_EXIT_SECONDS = 10  # traces are flushed on the way out
_CHUNK_BYTES = 2**20
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # NumPy would start an idle thread for each CPU of the host
    "MALLOC_ARENA_MAX": "2",  # glibc would keep a heap for each of many threads
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    "GRPC_VERBOSITY": "NONE",  # its lines are not structured, and say nothing that ours do not
}


class ChildLostError(LimnerError):
    """It died, or stopped answering."""


class Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process, self.pulse = process, Pulse(process.pid)
        self._is_listening = False
        self._note_alive: Callable[[bool], None] = lambda is_alive: None
        self.series: Series = {}  # as it last gave them
        self._numbers = itertools.count()
        self._outbox: asyncio.Queue[tuple[Command, bytes]] = asyncio.Queue()
        self._awaited: dict[int, asyncio.Future[Report]] = {}
        chores = self._write(), self._watch(), self._keep_counts()
        self._chores = list(map(asyncio.create_task, chores))
        self.ended = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, settings: Settings, wiring: Wiring | None) -> Self:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "limner.server.processes.worker"),
            json.dumps([dataclasses.asdict(settings), wiring]),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=2**30,  # a line of metrics grows with the labels
            pass_fds=wiring.descriptors if wiring else (),
            env=_ENVIRONMENT | dict(os.environ),
        )
        return cls(process)

    @property
    def is_serving(self) -> bool:
        return self._is_listening and not self.ended.done() and self.pulse.is_responsive()

    def note_listening(self, note_alive: Callable[[bool], None] | None) -> None:
        """From now on, `note_alive` is kept told of whether it is."""
        self._is_listening, self._note_alive = True, note_alive or self._note_alive
        self._note_alive(not self.ended.done())

    def tell(self, name: str, *arguments: object, data: bytes = b"") -> asyncio.Future[Report]:
        """Commands are carried out in the order told, whether or not anyone awaits them."""
        command = Command(next(self._numbers), name, arguments, len(data))
        report = self._awaited[command.number] = asyncio.get_running_loop().create_future()
        self._outbox.put_nowait((command, data))
        return report

    async def result(self, report: asyncio.Future[Report], is_patient: bool = False) -> Any:
        """Gives up on a child that has stopped answering, unless patient: then only at its end."""
        while not report.done():
            if self.ended.done():
                raise ChildLostError(f"a worker ended with status {self.process.returncode}")
            if not (is_patient or self.pulse.is_alive()):
                raise ChildLostError("a worker is not answering")
            either: list[asyncio.Future[Any]] = [report, self.ended]
            await asyncio.wait(either, timeout=HEARTBEAT_SECONDS, return_when="FIRST_COMPLETED")
        if report.result().error:
            raise LimnerError(report.result().error)
        return report.result().result

    async def refresh_series(self) -> None:
        if self.is_serving:
            with suppress(LimnerError, TimeoutError):
                series = await asyncio.wait_for(self.result(self.tell("series")), _SCRAPE_SECONDS)
                self.series = {tuple(key): values for key, values in series}

    async def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        if self.pulse.is_alive():
            await asyncio.wait([self.ended], timeout=_EXIT_SECONDS)
        self.kill()
        await asyncio.wait([self.ended])

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()

    async def _write(self) -> None:
        pipe = self.process.stdin
        assert pipe
        with suppress(ConnectionError):
            while True:
                command, data = await self._outbox.get()
                pipe.write(line(command))
                for start in range(0, len(data), _CHUNK_BYTES):
                    pipe.write(data[start : start + _CHUNK_BYTES])
                    await pipe.drain()

    async def _read(self) -> None:
        assert self.process.stdout
        async for text in self.process.stdout:
            printed, _, encoded = text.partition(REPORT_MARK)
            if printed:
                print(printed.decode(errors="replace"), end="", flush=True)
            with suppress(msgspec.DecodeError):  # there is none, or its writer died halfway
                report = msgspec.json.decode(encoded, type=Report)
                self.pulse.note_heard()
                if report.number is not None:
                    self._awaited.pop(report.number).set_result(report)
        await self.process.wait()
        self._note_alive(False)
        for chore in self._chores:
            chore.cancel()

    async def _keep_counts(self) -> None:
        while True:
            await asyncio.sleep(_COUNTING_SECONDS)
            await self.refresh_series()

    async def _watch(self) -> None:
        while not self.pulse.has_hung():
            await asyncio.sleep(HEARTBEAT_SECONDS)
            self.pulse.tick()
            self._note_alive(self.pulse.is_alive())
        log.error("Killing a frozen worker", extra={"worker": self.process.pid})
        self.kill()
