import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from limner.server.core.admission import MAX_CALLS, MAX_QUEUED_SECONDS, Admission
from limner.server.core.batching import Batcher
from limner.server.errors import CallerLeftError, OverloadedError
from tests.support.servers import eventually


def test_queued_calls_share_a_run_and_a_failure_strands_nobody(model, images):
    sizes, gate = [], threading.Event()

    def run(framed):
        sizes.append(len(framed))
        if len(sizes) == 1:
            gate.wait()
            raise MemoryError
        return model.run(framed)

    batcher = Batcher(run, max_images=8, observe=lambda *_: None)
    with ThreadPoolExecutor(6) as pool:
        calls = []
        for count, is_wanted in [(1, True), (1, True), (3, True), (2, False), (2, True), (5, True)]:
            calls.append(pool.submit(batcher.run, images[count : 2 * count], lambda w=is_wanted: w))
            eventually(lambda: sizes and len(batcher._queue) == len(calls) - 1)
        gate.set()
    assert sizes == [1, 6, 5]
    assert [type(call.exception()) for call in (calls[0], calls[3])] == [
        MemoryError,
        CallerLeftError,
    ]
    assert np.array_equal(calls[2].result().scores, model.run(images[3:6]).scores)


def test_large_requests_leave_room_for_small_ones():
    admission = Admission(max_images=1000, max_bytes=2**24)

    def take(images):
        return admission.take_work("m", images, 0, 0, None)

    large = take(700)
    with pytest.raises(OverloadedError):
        take(100)
    for _ in range(5):
        take(60)
    with pytest.raises(OverloadedError):
        take(1)
    admission.release_work("m", 700, large)
    take(100)
    assert admission.queued_images("m") == 400


def test_a_slow_model_queues_only_seconds_of_work_and_leaves_room_for_a_fast_one():
    admission = Admission(max_images=10**6, max_bytes=2**24)
    for name, seconds in [("slow", 0.06), ("slower", 0.1)]:
        with pytest.raises(OverloadedError):
            for _ in range(MAX_CALLS):
                admission.take_work(name, 1, 0, seconds, None)
    assert admission.queued_images("slow") == int(MAX_QUEUED_SECONDS / 0.06)
    for _ in range(MAX_CALLS // 4):
        admission.take_work("fast", 1, 0, 1e-5, None)
