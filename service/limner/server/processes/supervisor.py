"""The parent process: owns the ports and the model files, and keeps its children running.

It is one event loop, on which a child that does not answer holds up nothing else.
"""

import asyncio
import dataclasses
import signal
import socket
import sys
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from typing import Any

from limner.cpus import available_cpus
from limner.server.errors import StartError
from limner.server.logs import configure_logging, log
from limner.server.metrics.definitions import Series, add_series
from limner.server.ports import bound_socket
from limner.server.processes.catalogue import Catalogue
from limner.server.processes.crew import Crew
from limner.server.processes.pinning import Pins, can_pin
from limner.server.processes.switchboard import Switchboard
from limner.server.processes.watching import ModelWatcher
from limner.server.settings import Settings

_STOPPING_SECONDS = 2  # beyond the grace period


def serve(settings: Settings) -> None:
    """Serves until SIGTERM or SIGINT, then drains."""
    configure_logging(settings.log_format)
    if settings.keep_declined:
        from limner.server.keeping import prepare_folder

        prepare_folder(settings.keep_declined)
    with ExitStack() as held:
        # Bound without SO_REUSEPORT, which fails on a port that the workers would quietly share.
        sockets = {
            name: held.enter_context(bound_socket(settings, port, f"--{name.replace('_', '-')}"))
            for name in ("port", "http_port", "metrics_port")
            if (port := getattr(settings, name)) is not None
        }
        ports: dict[str, Any] = {name: bound.getsockname()[1] for name, bound in sockets.items()}
        metrics_socket = sockets.pop("metrics_port")
        if not _is_linux():  # elsewhere a worker cannot bind a port that is held for it
            for bound in sockets.values():
                bound.close()
        asyncio.run(Supervisor(dataclasses.replace(settings, **ports)).run(metrics_socket))


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        watcher = ModelWatcher(settings.models)
        self._paths = watcher.at_start()
        default = settings.default_model or next(iter(self._paths))
        if default not in self._paths:
            raise StartError(
                f"--default-model is {default}, but the models are: {', '.join(self._paths)}"
            )
        provider = settings.provider.lower().removesuffix("executionprovider")
        workers, devices = _headcount(settings, provider)
        self._settings = settings = dataclasses.replace(
            settings, default_model=default, workers=workers, provider=provider
        )
        switchboard = Switchboard(workers + devices) if workers + devices > 1 else None
        self._pins = Pins(workers) if settings.pin_cpus and can_pin(workers) else None
        self._workers = Crew(settings, range(workers), switchboard, self._pins)
        self._devices = Crew(settings, range(workers, workers + devices), switchboard)
        self._crews = [crew for crew in (self._devices, self._workers) if crew.slots]
        self._catalogue = Catalogue(watcher, self._workers, self._devices, provider)
        self._is_serving = False

    async def run(self, metrics_socket: socket.socket) -> None:
        serving, loop = asyncio.create_task(self._serve(metrics_socket)), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(serving.cancel))
        try:
            with suppress(asyncio.CancelledError):
                await serving
            await self._drain()
        finally:
            for crew in reversed(self._crews):
                await crew.close()

    def is_ready(self) -> bool:
        has_crews = all(crew.count_serving() for crew in self._crews)
        return self._is_serving and bool(self._catalogue.entries) and has_crews

    async def totals(self) -> Series:
        totals: Series = {}
        for crew in self._crews:
            add_series(totals, (await crew.series()).items())
            serving = crew.count_serving()
            states = {"serving": serving, "unresponsive": len(crew.slots) - serving}
            add_series(totals, [(("workers", state), [count]) for state, count in states.items()])
        return totals | self._catalogue.series()

    async def _serve(self, metrics_socket: socket.socket) -> None:
        for crew in self._crews:
            await crew.start()
        from limner.server.metrics.exposition import serve_metrics  # while the children start

        await serve_metrics(metrics_socket, self.totals, self.is_ready)
        await self._catalogue.start(list(self._paths.values()))
        for crew in self._crews:
            await crew.listen()
        self._is_serving = True
        log.info("Ready", extra=self._description())
        chores: list[Coroutine[None, None, None]] = [crew.keep_running() for crew in self._crews]
        if self._settings.reload_interval:
            chores.append(self._catalogue.follow(self._settings.reload_interval))
        if self._pins:
            chores.append(self._pins.keep_apart())
        await asyncio.gather(*chores)

    async def _drain(self) -> None:
        was_serving, self._is_serving = self._is_serving, False
        log.info("Draining")
        if was_serving:
            settings = self._settings
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    settings.drain_delay + settings.grace_period + _STOPPING_SECONDS
                ):
                    await self._workers.command("drain")
                    await asyncio.sleep(settings.drain_delay)
                    await self._workers.command("stop", settings.grace_period)
        log.info("Stopped")

    def _description(self) -> dict[str, object]:
        settings = self._settings
        ports = {
            "grpc": settings.port,
            "http": settings.http_port,
            "metrics": settings.metrics_port,
        }
        return {
            **{name: settings.address(port) for name, port in ports.items() if port is not None},
            "models": list(self._catalogue.entries),
            "default_model": settings.default_model,
            "workers": settings.workers,
            "provider": settings.provider,
        }


def _headcount(settings: Settings, provider: str) -> tuple[int, int]:
    """How many workers, and how many processes for devices. A lone worker holds its own device."""
    if not _is_linux() and max(settings.workers or 1, settings.devices) > 1:
        raise StartError("more than one worker or device needs Linux; leave out the flag")
    workers = settings.workers or (available_cpus() if _is_linux() else 1)
    is_alone = workers == settings.devices == 1
    return workers, 0 if provider == "cpu" or is_alone else settings.devices


def _is_linux() -> bool:
    """Only its SO_REUSEPORT shares connections out among processes."""
    return sys.platform == "linux" and hasattr(socket, "SO_REUSEPORT")
