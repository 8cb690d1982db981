"""What a child of the supervisor does. Each public method of a role is a command."""

import dataclasses
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from limner.model.file import ModelFile
from limner.model.running import Model
from limner.server.core.admission import Admission
from limner.server.core.memory import MemoryGuard, memory_budget
from limner.server.core.served import Served
from limner.server.core.service import Service
from limner.server.core.tracing import configured_tracer
from limner.server.grpc.listener import GrpcListener
from limner.server.keeping import Keeper
from limner.server.metrics.meter import Meter
from limner.server.processes.devices import Device, DeviceRunner, Pace, warmed_pace
from limner.server.processes.links import Peer, answer_links
from limner.server.processes.siblings import Siblings, help_sibling
from limner.server.processes.switchboard import Board, Wiring
from limner.server.settings import Settings


class Listener(Protocol):
    def stop(self, grace_seconds: float, /) -> threading.Event: ...


class Role:
    def __init__(self, settings: Settings, wiring: Wiring | None) -> None:
        self._settings, self._wiring = settings, wiring

    def drain(self) -> None:
        pass

    def stop(self, grace_period: float) -> None:
        pass

    def _link(self, answer: Callable[..., Any]) -> None:
        if self._wiring:
            answer_links(self._wiring.mailbox, answer)

    def _model(self, name: str, data: bytes, provider: str, device: int = 0) -> Model:
        return Model(
            ModelFile.parse(name, data),
            provider=provider,
            device=device,
            threads=1,
            min_confidence=self._settings.min_confidence,
            max_strangeness=self._settings.max_strangeness,
        )


class Worker(Role):
    """Serves callers. The workers have the first slots, and the devices the rest."""

    def __init__(self, settings: Settings, wiring: Wiring | None) -> None:
        super().__init__(settings, wiring)
        admission = Admission(settings.max_queued_images, settings.max_queued_mib * 2**20)
        siblings, self._devices = None, []
        if wiring:
            board = Board(wiring.board)
            peers = [Peer(board, *door) for door in enumerate(wiring.doors)]
            others, self._devices = peers[: settings.workers], peers[settings.workers :]
            del others[wiring.slot]
            siblings = Siblings(others)
            admission.note_busy = partial(board.note_busy, wiring.slot)
            admission.note_busy(False)  # its forerunner may have died busy
        self._service = Service(admission, settings.default_model or "", helpers=siblings)
        self._listeners: list[Listener] = []
        self._keeper: Keeper | None = None

    def load(self, name: str, pace: list[Any] | None, data: bytes) -> dict[str, Any]:
        """Gives what is worth logging of how it will run. `pace` is the devices', if any."""
        model = self._model(name, data, "cpu" if pace else self._settings.provider)
        runner = DeviceRunner(model, Pace(*pace), self._devices) if pace else None
        if model.provider != "cpu":
            warmed_pace(model)
        self._service.add(served := Served(model, self._service.meter, runner))
        facts = {"microseconds_an_image": round(served.seconds_an_image * 1e6, 1)}
        facts |= {"most_images_on_cpu": runner.most_on_cpu} if runner else {}
        return facts | dataclasses.asdict(model.thresholds)

    def drop(self, name: str) -> None:
        self._service.remove(name)

    def listen(self) -> None:
        service, settings = self._service, self._settings
        service.calls.tracer = configured_tracer()
        if settings.keep_declined:
            count = partial(service.meter.count, "declined_pictures_total")
            self._keeper = Keeper(settings.keep_declined, settings.keep_mib * 2**20, count)
            service.observers.append(self._keeper.offer)
        if settings.http_port is not None:
            from limner.server.http.listener import HttpListener  # slow to import

            self._listeners.append(HttpListener(service, settings))
        self._listeners.append(grpc := GrpcListener(service, settings))
        self._link(partial(help_sibling, service))
        budget = memory_budget(settings.max_queued_mib * 2**20)
        service.lanes.room_for = MemoryGuard(budget, self._model_bytes, grpc.intake).room_for

    def series(self) -> list[Any]:
        return list(self._service.series().items())

    def drain(self) -> None:
        self._service.drain()

    def stop(self, grace_period: float) -> None:
        self._service.close()
        listeners, self._listeners = self._listeners, []
        for has_finished in [listener.stop(grace_period) for listener in listeners]:
            has_finished.wait()
        if listeners and self._keeper:
            self._keeper.close()

    def _model_bytes(self) -> int:
        return sum(len(served.model.file.data) for served in self._service.models.values())


class DeviceHolder(Role):
    """Runs the workers' batches on one device."""

    def __init__(self, settings: Settings, wiring: Wiring) -> None:
        super().__init__(settings, wiring)
        self._number = wiring.slot - (settings.workers or 0)
        self._meter = Meter()
        self._device = Device(self._meter)

    def load(self, name: str, _: None, data: bytes) -> Pace:
        model = self._model(name, data, self._settings.provider, self._number)
        pace = warmed_pace(model)
        self._device.add(model)
        return pace

    def drop(self, name: str) -> None:
        self._device.remove(name)

    def listen(self) -> None:
        self._link(self._device.answer)

    def series(self) -> list[Any]:
        return list(self._meter.series().items())
