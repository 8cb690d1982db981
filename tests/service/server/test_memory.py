import time
from pathlib import Path

from tests.support.environment import require
from tests.support.heavy_loads import busy_streams, calls, large_request, status_mib
from tests.support.servers import Server, load, request_of


def test_large_messages_stay_within_the_budget_while_small_calls_are_answered(images):
    require(Path("/proc/self/status").exists(), "Linux's /proc")
    with Server("fashion-classic") as server:
        (worker,), stub = server.workers(), server.stub()
        at_rest = status_mib(worker, "VmRSS")
        with load(lambda: (stub.Classify(request_of(images, 1)), time.sleep(0.05)), 1) as smalls:
            results = calls(server, 30, large_request()) + busy_streams(server, 8, messages=1)
        assert status_mib(worker, "VmHWM") - at_rest < 1024
        assert smalls["ok"] > 0.8 * smalls.total()
        assert {"OK"} <= set(results) <= {"OK", "RESOURCE_EXHAUSTED", "CANCELLED"}
