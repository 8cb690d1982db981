"""The parent process: owns the ports and the model files, and keeps the workers running.

It holds each model's last good bytes. So all workers serve one version, and a worker that replaces
a dead one serves it too, even while the file on disk is broken.
"""

import contextlib
import dataclasses
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from limner.cpus import available_cpus
from limner.errors import LimnerError
from limner.model.file import ModelFile
from limner.server.errors import StartError
from limner.server.logs import configure_logging, log
from limner.server.metrics.definitions import Series, add_series
from limner.server.metrics.exposition import serve_metrics
from limner.server.processes.watching import ModelWatcher
from limner.server.processes.worker_process import WorkerDiedError, WorkerProcess
from limner.server.settings import Settings

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_RETRY_SECONDS = 1.0


def serve(settings: Settings) -> None:
    """Serves until SIGTERM or SIGINT, then drains."""
    configure_logging(settings.log_format)
    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())
    for number in (*_STOP_SIGNALS, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)

    with _bound(settings, "--port", settings.port) as grpc_socket:
        metrics_socket = _bound(settings, "--metrics-port", settings.metrics_port)
        ports = {
            "port": grpc_socket.getsockname()[1],
            "metrics_port": metrics_socket.getsockname()[1],
        }
        supervisor = Supervisor(dataclasses.replace(settings, **ports))
        serve_metrics(metrics_socket, supervisor.totals, supervisor.is_ready)
        try:
            supervisor.start()
            while not _is_told_to_stop(signals, settings.reload_interval or _RETRY_SECONDS):
                supervisor.replace_dead_workers()
                if settings.reload_interval:
                    supervisor.reload()
            supervisor.drain()
        finally:
            supervisor.close()


def _is_told_to_stop(signals: socket.socket, seconds: float) -> bool:
    """Waits for any signal, or for `seconds`."""
    is_signalled = select.select([signals], [], [], seconds)[0]
    return bool(is_signalled and _STOP_SIGNALS & set(signals.recv(256)))


def _bound(settings: Settings, flag: str, port: int) -> socket.socket:
    """Binds without SO_REUSEPORT, which fails on a port that the workers would quietly share."""
    try:
        family, *_, address = socket.getaddrinfo(settings.host, port, type=socket.SOCK_STREAM)[0]
        bound = socket.socket(family)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    except OSError as error:
        raise StartError(
            f"cannot listen on {settings.address(port)}: {error.strerror}; "
            f"choose another {flag} or --host"
        ) from None
    return bound


class Supervisor:
    """`totals` and `is_ready` are for any thread; the rest is for the main one."""

    def __init__(self, settings: Settings) -> None:
        self._watcher = ModelWatcher(settings.models)
        self._paths = self._watcher.at_start()
        default = settings.default_model or next(iter(self._paths))
        if default not in self._paths:
            raise StartError(
                f"--default-model is {default}, but the models are: {', '.join(self._paths)}"
            )
        # Workers would each hold a copy of the model on the one GPU, and split its batches.
        workers = settings.workers or (available_cpus() if settings.provider == "cpu" else 1)
        self._settings = dataclasses.replace(settings, default_model=default, workers=workers)
        self._cpus = _cpus_to_pin(workers) if settings.pin_cpus else [None] * workers
        self._files: dict[str, ModelFile] = {}
        self._workers: list[WorkerProcess] = []
        self._is_serving = False
        self._retry_at = 0.0
        self._lock = threading.Lock()  # over the series, so that no scrape counts a worker twice
        self._own_series: Series = {("worker_restarts_total",): [0]}

    def is_ready(self) -> bool:
        return self._is_serving and any(w.is_listening and w.is_alive for w in self._workers)

    def totals(self) -> Series:
        with self._lock:
            totals = dict(self._own_series)
            for worker in self._workers:
                add_series(totals, worker.series().items())
        provider = self._settings.provider
        return totals | {
            ("model_info", f.name, f.version, provider): [1] for f in self._files.values()
        }

    def start(self) -> None:
        settings = self._settings
        self._workers = [WorkerProcess(settings, cpu) for cpu in self._cpus]
        failures = []
        for path in self._paths.values():
            try:
                self._load(path)
            except LimnerError as error:
                failures.append((path, error))
                # One bad file in a folder must not keep the others down after a restart.
                if self._watcher.is_named(path) or len(failures) == len(self._paths):
                    raise
        for path, failure in failures:
            self._report_failure(path, failure)
        self._on_all(WorkerProcess.listen)
        self._is_serving = True
        ready = {
            "grpc": settings.address(settings.port),
            "metrics": settings.address(settings.metrics_port),
            "models": list(self._files),
            "default_model": settings.default_model,
            "workers": settings.workers,
            "provider": settings.provider,
        }
        log.info("Ready", extra=ready)

    def reload(self) -> None:
        for name, path in self._watcher.changes().items():
            if path is None:
                self._drop(name)
                continue
            try:
                self._load(path)
            except LimnerError as error:
                self._report_failure(path, error)

    def replace_dead_workers(self) -> None:
        for slot, dead in enumerate(self._workers):
            if dead.is_alive or time.monotonic() < self._retry_at:
                continue
            log.error("Replacing a dead worker", extra={"status": dead.process.returncode})
            worker = WorkerProcess(self._settings, dead.cpu)
            with self._lock:
                counts = [item for item in dead.series().items() if item[0][0] != "queued_images"]
                add_series(self._own_series, [*counts, (("worker_restarts_total",), [1])])
                self._workers[slot] = worker
            dead.close()
            try:
                for file in self._files.values():
                    worker.load(file)
                worker.listen()
            except LimnerError as error:
                log.error("A worker could not start", extra={"cause": str(error)})
                worker.close()
                self._retry_at = time.monotonic() + _RETRY_SECONDS

    def drain(self) -> None:
        self._is_serving = False
        log.info("Draining")
        grace = self._settings.grace_period
        self._on_survivors(lambda worker: worker.command("drain"))
        time.sleep(self._settings.drain_delay)
        self._on_survivors(lambda worker: worker.command("stop", grace, seconds=grace + 2))
        log.info("Stopped")

    def close(self) -> None:
        self._on_all(WorkerProcess.close)

    def _load(self, path: Path) -> None:
        file, old = ModelFile.read(path), self._files.get(path.stem)
        if old and old.version == file.version:
            self._set_stale(file.name, False)
            return
        try:
            self._on_all(lambda worker: worker.load(file))
        except LimnerError:  # some workers may have switched already
            self._on_survivors(lambda w: w.load(old) if old else w.command("drop", file.name))
            raise
        self._files = {**self._files, file.name: file}
        self._count_load(file.name, success=True)
        if self._is_serving:
            log.info("Loaded a model", extra={"model": file.name, "version": file.version})

    def _drop(self, name: str) -> None:
        self._set_stale(name, False)
        self._files = {other: file for other, file in self._files.items() if other != name}
        self._on_survivors(lambda worker: worker.command("drop", name))
        log.info("Dropped a model, as its file is gone", extra={"model": name})

    def _report_failure(self, path: Path, error: LimnerError) -> None:
        self._count_load(path.stem, success=False)
        log.error("Could not load a model", extra={"model": path.stem, "cause": str(error)})

    def _count_load(self, name: str, success: bool) -> None:
        self._set_stale(name, not success)
        results = {"success": int(success), "failure": int(not success)}
        with self._lock:
            add_series(
                self._own_series,
                [(("model_loads_total", name, r), [n]) for r, n in results.items()],
            )

    def _set_stale(self, name: str, is_stale: bool) -> None:
        with self._lock:
            self._own_series["model_stale", name] = [is_stale]

    def _on_all(self, action: Callable[[WorkerProcess], object]) -> None:
        """Acts on the workers side by side. Once serving, a death among them is no error unless
        all die: a replacement catches up from `_files`."""
        workers = [worker for worker in self._workers if worker.is_alive or not self._is_serving]
        with ThreadPoolExecutor(len(self._cpus)) as pool:
            results = [pool.submit(action, worker) for worker in workers]
        errors = [error for result in results if (error := result.exception())]
        may_lose_some = self._is_serving and len(errors) < len(workers)
        for error in errors:
            if not (may_lose_some and isinstance(error, WorkerDiedError)):
                raise error

    def _on_survivors(self, action: Callable[[WorkerProcess], object]) -> None:
        with contextlib.suppress(WorkerDiedError):
            self._on_all(action)


def _cpus_to_pin(workers: int) -> list[int | None]:
    """A CPU for each worker, if that covers them all. A worker's threads take turns at the GIL,
    and handing it over within one CPU is much cheaper. With CPUs to spare, the kernel knows best
    which are free."""
    cpus = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return [*cpus] if len(cpus) == workers else [None] * workers
