"""Keeps the workers' models in step with the files on disk.

It holds each model's last good bytes. So all workers serve one version, and a worker that replaces
a dead one serves it too, even while the file on disk is broken.
"""

import asyncio
import dataclasses
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from limner.errors import LimnerError
from limner.model.file import ModelFile
from limner.server.logs import log
from limner.server.metrics.definitions import Series, add_series
from limner.server.processes.child import ChildLostError
from limner.server.processes.crew import Crew
from limner.server.processes.watching import ModelWatcher, model_name

_MOST_LOSSES = 2  # of every worker during one file's load: after that, the file is to blame


class Entry(NamedTuple):
    file: ModelFile
    pace: object  # on the devices, if there are any
    facts: dict[str, Any]  # how a worker runs it


class Catalogue:
    def __init__(self, watcher: ModelWatcher, workers: Crew, devices: Crew, provider: str) -> None:
        self._watcher, self._provider = watcher, provider
        self._workers, self._devices = workers, devices
        self.entries: dict[str, Entry] = {}
        self._series: Series = {}

    async def start(self, paths: list[Path]) -> None:
        failures = []
        for path in paths:
            try:
                await self._load(path)
            except LimnerError as error:
                failures.append((path, error))
                # One bad file in a folder must not keep the others down after a restart.
                if self._watcher.is_named(path) or len(failures) == len(paths):
                    raise
        for path, failure in failures:
            self._report_failure(path, failure)

    async def follow(self, interval: float) -> None:
        pending: dict[str, Path | None] = {}
        losses: Counter[str] = Counter()
        while True:
            await asyncio.sleep(interval)
            changes = await asyncio.to_thread(self._watcher.changes)
            pending |= changes
            for name, path in list(pending.items()):
                losses[name] *= name not in changes
                if path is None:
                    self._drop(name)
                elif not all(crew.count_serving() for crew in self._crews):
                    continue  # until there is a worker to try it
                elif not await self._reload(path, may_blame=losses[name] + 1 >= _MOST_LOSSES):
                    losses[name] += 1
                    continue
                del pending[name]

    def series(self) -> Series:
        series = dict(self._series)
        for name, (file, _, facts) in self.entries.items():
            series["model_info", name, file.version, self._provider] = [1]
            for threshold in ("min_confidence", "max_strangeness"):
                series["model_threshold", name, threshold] = [facts[threshold]]
        return series

    @property
    def _crews(self) -> list[Crew]:
        return [crew for crew in (self._workers, self._devices) if crew.slots]

    async def _reload(self, path: Path, may_blame: bool) -> bool:
        """False if it is worth another try."""
        try:
            await self._load(path)
        except LimnerError as error:
            if isinstance(error, ChildLostError) and not may_blame:
                return False
            self._report_failure(path, error)
        return True

    async def _load(self, path: Path) -> None:
        file = await asyncio.to_thread(ModelFile.read, path)
        file = dataclasses.replace(file, name=model_name(path))
        old = self.entries.get(file.name)
        if old and old.file.version == file.version:
            self._series["model_stale", file.name] = [0]
            return
        try:
            pace = await self._devices.load(file) if self._devices.slots else None
            facts = await self._workers.load(file, pace)
        except LimnerError:  # some may have switched already
            for crew in self._crews:
                if old:
                    crew.restore(old.file, old.pace)
                else:
                    crew.drop(file.name)
            raise
        self.entries[file.name] = Entry(file, pace, facts)
        self._count_load(file.name, success=True)
        log.info("Loaded a model", extra={"model": file.name, "version": file.version, **facts})

    def _drop(self, name: str) -> None:
        self._series["model_stale", name] = [0]
        self.entries.pop(name, None)
        for crew in self._crews:
            crew.drop(name)
        log.info("Dropped a model, as its file is gone", extra={"model": name})

    def _report_failure(self, path: Path, error: LimnerError) -> None:
        self._count_load(model_name(path), success=False)
        log.error("Could not load a model", extra={"model": model_name(path), "cause": str(error)})

    def _count_load(self, name: str, success: bool) -> None:
        self._series["model_stale", name] = [int(not success)]
        counts = {"success": int(success), "failure": int(not success)}
        add_series(self._series, [(("model_loads_total", name, r), [n]) for r, n in counts.items()])
