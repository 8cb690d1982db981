import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from limner.server.admission import Admission
from limner.server.batching import Batcher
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
    admission.admit("m", 700, 0)
    for images, size in [(100, 0), (1, 2**24)]:
        with pytest.raises(OverloadedError):
            admission.admit("m", images, size)
    for _ in range(5):
        admission.admit("m", 60, 0)
    with pytest.raises(OverloadedError):
        admission.admit("m", 1, 0)
    admission.release("m", 700, 0)
    admission.admit("m", 100, 0)
    assert admission.queued_images("m") == 400
