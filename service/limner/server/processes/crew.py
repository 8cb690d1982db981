"""Children of one role, kept running and given the same models."""

import asyncio
from functools import partial
from typing import Any

from limner.errors import LimnerError
from limner.model.file import ModelFile
from limner.server.logs import log
from limner.server.metrics.definitions import METRICS, Series, add_series
from limner.server.processes.child import Child, ChildLostError
from limner.server.processes.messages import Report
from limner.server.processes.pinning import Pins
from limner.server.processes.switchboard import Switchboard
from limner.server.settings import Settings

_RETRY_SECONDS = 1.0

Told = list[tuple[Child, asyncio.Future[Report]]]


class Crew:
    def __init__(
        self,
        settings: Settings,
        slots: range,
        switchboard: Switchboard | None,
        pins: Pins | None = None,
    ) -> None:
        self._settings, self.slots = settings, slots
        self._switchboard, self._pins = switchboard, pins
        self.children: dict[int, Child] = {}  # by slot
        self._models: dict[str, tuple[ModelFile, object]] = {}  # what a replacement loads
        self._inherited: Series = {("worker_restarts_total",): [0]}  # from the dead
        self._is_serving = False

    async def start(self) -> None:
        for slot in self.slots:
            await self._start(slot)

    async def load(self, file: ModelFile, pace: object = None) -> Any:
        """Gives one child's result. After a failure some may have switched: load the old again."""
        self._models[file.name] = file, pace
        return await self._result(self._tell("load", file.name, pace, data=file.data))

    def drop(self, name: str) -> None:
        self._models.pop(name, None)
        self._tell("drop", name)

    def restore(self, file: ModelFile, pace: object = None) -> None:
        if self._models[file.name][0] is not file:
            self._models[file.name] = file, pace
            self._tell("load", file.name, pace, data=file.data)

    async def listen(self) -> None:
        await self._result(self._tell("listen"))
        for slot in self.slots:
            self._note_listening(slot)
        self._is_serving = True

    async def keep_running(self) -> None:
        await asyncio.gather(*map(self._keep_running, self.slots))

    async def command(self, name: str, *arguments: object) -> None:
        """For those that are still there to obey."""
        told = self._tell(name, *arguments)
        await asyncio.gather(*(c.result(report) for c, report in told), return_exceptions=True)

    async def close(self) -> None:
        await asyncio.gather(*(child.close() for child in self.children.values()))

    def count_serving(self) -> int:
        return sum(child.is_serving for child in self.children.values())

    async def series(self) -> Series:
        await asyncio.gather(*(child.refresh_series() for child in self.children.values()))
        totals = dict(self._inherited)
        for child in self.children.values():
            add_series(totals, child.series.items())
        return totals

    def _tell(self, name: str, *arguments: object, data: bytes = b"") -> Told:
        alive = (child for child in self.children.values() if not child.ended.done())
        return [(child, child.tell(name, *arguments, data=data)) for child in alive]

    async def _result(self, told: Told) -> Any:
        """Once serving, losing some is no error: they, or their replacements, catch up."""
        results = await asyncio.gather(
            *(child.result(report, is_patient=not self._is_serving) for child, report in told),
            return_exceptions=True,
        )
        errors = [result for result in results if isinstance(result, BaseException)]
        for error in errors:
            if not (self._is_serving and isinstance(error, ChildLostError)):
                raise error
        if len(errors) == len(results):
            raise errors[0] if errors else ChildLostError("no worker is running")
        return next(result for result in results if not isinstance(result, BaseException))

    async def _start(self, slot: int) -> Child:
        wiring = self._switchboard.wiring(slot) if self._switchboard else None
        child = self.children[slot] = await Child.start(self._settings, wiring)
        if self._pins:
            self._pins.pin(slot, child.process.pid)
        return child

    async def _keep_running(self, slot: int) -> None:
        while True:
            dead = self.children[slot]
            await asyncio.wait([dead.ended])
            log.error("Replacing a dead worker", extra={"status": dead.process.returncode})
            counts = [item for item in dead.series.items() if METRICS[item[0][0]].kind != "gauge"]
            add_series(self._inherited, [*counts, (("worker_restarts_total",), [1])])
            dead.series = {}
            try:
                await self._catch_up(await self._start(slot))
                self._note_listening(slot)
            except (LimnerError, OSError) as error:
                log.error("A worker could not start", extra={"cause": str(error)})
                self.children[slot].kill()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _catch_up(self, child: Child) -> None:
        loads = [
            child.tell("load", name, pace, data=file.data)
            for name, (file, pace) in self._models.items()
        ]
        for report in loads:
            await child.result(report, is_patient=True)
        await child.result(child.tell("listen"), is_patient=True)

    def _note_listening(self, slot: int) -> None:
        board = self._switchboard.board if self._switchboard else None
        self.children[slot].note_listening(partial(board.note_alive, slot) if board else None)
