"""The threads on which gRPC runs handlers."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from limner.server.core.admission import MAX_CALLS, Admission

_Task = tuple[Future[None], Callable[..., object], tuple[Any, ...], float]


class HandlerThreads(ThreadPoolExecutor):
    """Gives a task to the thread that was last at work, whose stack is still in the cache, and
    starts a thread if none is idle. The stock pool wakes each of its threads in turn."""

    def __init__(self) -> None:
        super().__init__()
        self._idle: list[queue.SimpleQueue[_Task]] = []
        self._local = threading.local()

    def submit(self, action: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        future: Future[None] = Future()
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            threading.Thread(target=self._work, args=[inbox], daemon=True).start()
        inbox.put((future, action, arguments, time.perf_counter()))
        return future

    def submitted_at(self) -> float:
        """When the calling thread's task was."""
        submitted_at: float = self._local.submitted_at
        return submitted_at

    def _work(self, inbox: queue.SimpleQueue[_Task]) -> None:
        while True:
            future, action, arguments, self._local.submitted_at = inbox.get()
            try:
                action(*arguments)
            finally:
                future.set_result(None)
            del future, action, arguments  # they hold the call, and with it its message
            self._idle.append(inbox)


class Doorway(ThreadPoolExecutor):
    """Stands before the handlers that take images. A swamped worker lets one in only as another
    leaves. The rest run on gRPC's own thread, to be refused, and must neither read nor wait."""

    def __init__(self, threads: HandlerThreads, admission: Admission) -> None:
        super().__init__()
        self._pool, self._admission = threads, admission
        self._inside: set[Future[Any]] = set()
        self._refusing_thread: int | None = None

    @property
    def must_refuse(self) -> bool:
        return self._refusing_thread == threading.get_ident()

    def submit(self, action: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        if self._admission.is_swamped and len(self._inside) >= MAX_CALLS:
            self._refusing_thread, future = threading.get_ident(), Future[Any]()
            future.set_result(action(*arguments))
            return future
        self._inside.add(future := self._pool.submit(action, *arguments))
        future.add_done_callback(self._inside.discard)
        return future
