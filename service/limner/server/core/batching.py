"""Runs concurrent calls as one batch, on the callers' own threads.

The thread at the head of the queue runs whatever has queued, then wakes the next head. So a lone
call runs at once with no hand-over, and there is no pump whose death could strand anyone.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from limner.arrays import Pixels
from limner.results.table import Results
from limner.server.errors import CallerLeftError

# Told of each run: its results, its duration, and how long each of its jobs had queued.
RunObserver = Callable[[Results, float, list[float]], None]

_yield_cpu = getattr(os, "sched_yield", lambda: None)


class _Job:
    __slots__ = ("framed", "is_wanted", "queued_at", "result", "wake")

    def __init__(self, framed: Pixels, is_wanted: Callable[[], bool]) -> None:
        self.framed, self.is_wanted = framed, is_wanted
        self.queued_at = time.perf_counter()
        self.result: Results | Exception | None = None
        self.wake = threading.Lock()  # released once: with a result, or at the head of the queue
        self.wake.acquire()


class Batcher:
    def __init__(self, run: Callable[[Pixels], Results], max_images: int, observe: RunObserver):
        self._run, self._max_images, self._observe = run, max_images, observe
        self._lock = threading.Lock()
        self._queue: deque[_Job] = deque()
        self._is_running = False
        self._has_company = False  # whether the last run overlapped with another call

    def run(self, framed: Pixels, is_wanted: Callable[[], bool]) -> Results:
        """Blocks until these images have run. Raises CallerLeftError if they were not wanted."""
        job = _Job(framed, is_wanted)
        with self._lock:
            self._queue.append(job)
            must_wait, self._is_running = self._is_running, True
        if must_wait:
            job.wake.acquire()
        if job.result is None:
            self._lead(job)
        if isinstance(job.result, Exception):
            raise job.result
        assert job.result is not None
        return job.result

    def _lead(self, own: _Job) -> None:
        if self._has_company and len(own.framed) < self._max_images // 2:
            _yield_cpu()  # calls that have arrived, but not had the CPU yet, can now join
        jobs = self._take()
        try:
            self._run_together(jobs)
        except Exception as error:
            for job in jobs:
                job.result = error if job.result is None else job.result
        finally:
            with self._lock:
                self._is_running = bool(self._queue)
                self._has_company = self._is_running or len(jobs) > 1
                if self._queue:
                    self._queue[0].wake.release()
            for job in jobs[1:]:
                job.wake.release()

    def _take(self) -> list[_Job]:
        with self._lock:
            jobs = [self._queue.popleft()]
            room = self._max_images - len(jobs[0].framed)
            while self._queue and (room := room - len(self._queue[0].framed)) >= 0:
                jobs.append(self._queue.popleft())
        return jobs

    def _run_together(self, jobs: list[_Job]) -> None:
        wanted = []
        for job in jobs:
            if job.is_wanted():
                wanted.append(job)
            else:
                job.result = CallerLeftError()
        if not wanted:
            return
        started = time.perf_counter()
        if len(wanted) == 1:
            results = wanted[0].result = self._run(wanted[0].framed)
        else:
            results, start = self._run(np.concatenate([job.framed for job in wanted])), 0
            for job in wanted:
                job.result = results.rows(start, start := start + len(job.framed))
        waits = [started - job.queued_at for job in wanted]
        self._observe(results, time.perf_counter() - started, waits)
