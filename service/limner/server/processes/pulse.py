"""Tells a frozen child from one that is only busy: both are silent, but a busy one uses the CPU."""

from contextlib import suppress

import psutil

from limner.server.processes.messages import HEARTBEAT_SECONDS

_STILL_SECONDS, _FROZEN_SECONDS = 1.5, 8  # silent, and using no CPU
_SILENT_SECONDS, _SPINNING_SECONDS = 10, 600  # silent, whatever it uses; a GPU can load slowly
_SOME_CPU_SECONDS = 0.05


class Pulse:
    """Counts ticks and reads no clock, so a pause of the whole machine is held against nobody."""

    def __init__(self, pid: int) -> None:
        self._pid, self._has_spoken = pid, False
        self._silent = self._still = self._cpu_seconds = 0.0

    def note_heard(self) -> None:
        self._has_spoken, self._silent, self._still = True, 0, 0

    def tick(self) -> None:
        self._silent += HEARTBEAT_SECONDS
        # One that is starting may be waiting for a slow disk.
        if self._silent > 2 * HEARTBEAT_SECONDS and (self._has_spoken or self._is_stopped()):
            self._still = 0 if self._has_used_cpu() else self._still + HEARTBEAT_SECONDS

    def is_alive(self) -> bool:
        is_late = self._silent > HEARTBEAT_SECONDS
        return self._still < _STILL_SECONDS and not (is_late and self._is_stopped())

    def is_responsive(self) -> bool:
        return self._silent < _SILENT_SECONDS and self.is_alive() and not self._is_stopped()

    def has_hung(self) -> bool:
        return self._still >= _FROZEN_SECONDS or self._silent >= _SPINNING_SECONDS

    def _is_stopped(self) -> bool:
        with suppress(psutil.Error):
            return psutil.Process(self._pid).status() == psutil.STATUS_STOPPED
        return False

    def _has_used_cpu(self) -> bool:
        with suppress(psutil.Error):
            used = sum(psutil.Process(self._pid).cpu_times()[:2])
            if used > self._cpu_seconds + _SOME_CPU_SECONDS:
                self._cpu_seconds = used
                return True
        return False
