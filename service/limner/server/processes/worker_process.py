"""The supervisor's handle on one worker."""

import contextlib
import dataclasses
import json
import os
import socket
import subprocess
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any

from limner.errors import LimnerError
from limner.model.file import ModelFile
from limner.server.metrics.definitions import Series
from limner.server.settings import Settings

_ANSWER_SECONDS = 30  # a worker that is silent for longer has hung
_LOAD_SECONDS = 900  # TensorRT compiles at load

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # NumPy would start an idle thread for each CPU of the host
    "MALLOC_ARENA_MAX": "2",  # glibc would keep a heap for each of many threads
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    "GRPC_VERBOSITY": "NONE",  # its lines are not structured, and say nothing that ours do not
}


class WorkerDiedError(LimnerError):
    pass


class WorkerProcess:
    """Thread-safe. Any command raises WorkerDiedError if the process is gone."""

    def __init__(self, settings: Settings, cpu: int | None) -> None:
        ours, theirs = socket.socketpair()
        arguments = [str(theirs.fileno()), json.dumps(dataclasses.asdict(settings))]
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "limner.server.processes.worker", *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=_ENVIRONMENT | dict(os.environ),
            )
        if cpu is not None:
            with contextlib.suppress(OSError):  # the CPU may have been taken away since start-up
                os.sched_setaffinity(self.process.pid, {cpu})
        self.cpu = cpu
        self.is_listening = False
        self._connection = Connection(ours.detach())
        self._lock = threading.RLock()
        self._series: Series = {}

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def load(self, file: ModelFile) -> None:
        self.command("load", file.name, data=file.data, seconds=_LOAD_SECONDS)

    def listen(self) -> None:
        self.command("listen")
        self.is_listening = True

    def series(self) -> Series:
        """The worker's metrics; the last that it gave, if it is dead or long busy with a load."""
        if self.is_listening and self._lock.acquire(timeout=2):
            try:
                self._series = {tuple(key): values for key, values in self.command("series")}
            except WorkerDiedError:
                pass
            finally:
                self._lock.release()
        return self._series

    def command(
        self, *words: object, data: bytes | None = None, seconds: float = _ANSWER_SECONDS
    ) -> Any:
        with self._lock:
            try:
                self._connection.send_bytes(json.dumps(words).encode())
                if data is not None:
                    self._connection.send_bytes(data)
                if not self._connection.poll(seconds):
                    raise TimeoutError
                reply = json.loads(self._connection.recv_bytes())
            except (EOFError, OSError):
                self.process.kill()
                raise WorkerDiedError(f"a worker ended with status {self.process.wait()}") from None
        if "error" in reply:
            raise LimnerError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        with self._lock:
            self._connection.close()
        try:
            self.process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
