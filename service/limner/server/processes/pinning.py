"""Keeps each worker on one CPU.

A worker's threads take turns at the interpreter lock, and handing it over within one CPU is much
cheaper. Where there are CPUs to spare, each worker starts on one at random, so that the servers of
a machine do not all choose alike, and moves away if it has to share.
"""

import asyncio
import os
import random
from contextlib import suppress

import psutil

from limner.cpus import allowed_cpus

_LOOK_SECONDS = 0.5
_WORTH_MOVING = 0.25  # of a CPU, which others use here and not there
_CHANCE = 0.5  # two workers that share a CPU must not both move, every time


def can_pin(workers: int) -> bool:
    return hasattr(os, "sched_setaffinity") and workers <= len(allowed_cpus())


class Pins:
    def __init__(self, workers: int) -> None:
        self._cpus = random.sample(allowed_cpus(), workers)  # by slot
        self._pids: dict[int, int] = {}
        self._used: dict[int, float] = {}  # CPU seconds, by process

    def pin(self, slot: int, pid: int) -> None:
        self._pids[slot] = pid
        # The process may have ended, and the CPU may have been taken away.
        with suppress(OSError, psutil.Error):
            for _ in range(2):  # the second time for any thread that started during the first
                for thread in psutil.Process(pid).threads():
                    with suppress(ProcessLookupError):
                        os.sched_setaffinity(thread.id, {self._cpus[slot]})

    async def keep_apart(self) -> None:
        psutil.cpu_percent(percpu=True)
        while len(self._cpus) < len(allowed_cpus()):
            await asyncio.sleep(_LOOK_SECONDS)
            busy = {cpu: used / 100 for cpu, used in enumerate(psutil.cpu_percent(percpu=True))}
            self._used, before = {pid: _cpu_seconds(pid) for pid in self._pids.values()}, self._used
            for slot, pid in self._pids.items():
                own = (self._used[pid] - before.get(pid, 0)) / _LOOK_SECONDS
                spare = {cpu: busy.get(cpu, 0) for cpu in allowed_cpus() if cpu not in self._cpus}
                better = better_cpus(busy.get(self._cpus[slot], 0) - own, spare)
                if better and random.random() < _CHANCE:
                    self._cpus[slot] = random.choice(better)
                    self.pin(slot, pid)


def better_cpus(used_by_others: float, spare: dict[int, float]) -> list[int]:
    return [cpu for cpu, used in spare.items() if used < used_by_others - _WORTH_MOVING]


def _cpu_seconds(pid: int) -> float:
    with suppress(psutil.Error):
        return float(sum(psutil.Process(pid).cpu_times()[:2]))
    return 0
