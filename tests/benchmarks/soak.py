"""Ten minutes of mixed load, reloads, frozen and killed workers and huge inputs, all together.

Every answer is checked against the version that it names. Every failure must be one that the
metrics counted, or a call that was under way on a worker while it was being frozen or killed.
"""

import itertools
import os
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np

from limner import Model
from limner.model.file import BUNDLED
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from tests.benchmarks.measuring import WORK, table
from tests.benchmarks.memory import IMAGES, huge_file
from tests.support.heavy_loads import large_request, status_mib
from tests.support.pictures import encoded, photographed
from tests.support.servers import Server, eventually, request_of

MODELS = [Model.load(name, threads=1) for name in BUNDLED]
BUDGET_MIB, DEADLINE_SECONDS, FAULT_SECONDS = 1024, 120, 45
CUT_OFF = {"UNAVAILABLE", "CANCELLED"}
COUNTED = ("RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED", "CANCELLED", "INTERNAL")


class Traffic:
    """One kind of call, made again and again after a pause. `send` gives its replies."""

    def __init__(self, images, request, pause, send=None):
        self.request, self.pause = request, pause
        self.send = send or (lambda stub: [stub.Classify(request, timeout=DEADLINE_SECONDS)])
        self.expected = {m.version: m.classify_batch(images, top_k=request.top_k) for m in MODELS}
        self.results, self.failures = Counter(), []

    def run(self, server, has_ended):
        while not has_ended.is_set():
            stub = server.stub()  # a new connection now and then, which may reach another worker
            for _ in range(20):
                if not has_ended.wait(self.pause):
                    self.results[self._call(stub)] += 1

    def _call(self, stub):
        started = time.monotonic()
        try:
            replies = self.send(stub)
        except grpc.RpcError as error:
            self.failures.append((error.code().name, started, time.monotonic()))
            return error.code().name
        is_right = all(wire.predictions_from(r) == self.expected[r.model_version] for r in replies)
        return "OK" if is_right else "WRONG"


def traffic():
    def of_files(files, pause):
        return Traffic(files, pb.ClassifyRequest(files=files), pause)

    def streamed(stub):
        return list(stub.ClassifyStream(iter([one] * 20), timeout=DEADLINE_SECONDS))

    def explained(stub):
        why = stub.Explain(pb.ExplainRequest(pixels=one.pixels), timeout=DEADLINE_SECONDS)
        why.prediction.ClearField("top")
        return [pb.ClassifyResponse(predictions=[why.prediction], model_version=why.model_version)]

    one, large = request_of(IMAGES, 1), pb.ClassifyRequest.FromString(large_request())
    photos = [encoded(photographed(image), "JPEG") for image in IMAGES[:30]]
    return {
        "One image": Traffic(IMAGES[:1], one, 0.05),
        "600 images": Traffic(np.tile(IMAGES, (3, 1, 1)), request_of(IMAGES, 600, top_k=2), 1),
        "Files, one of them broken": of_files([*photos, b"broken"], 1),
        "A stream of 20": Traffic(IMAGES[:1], one, 0.5, streamed),
        "Explain": Traffic(IMAGES[:1], one, 1, explained),
        "A JPEG of 108 megapixels": of_files([huge_file("progressive JPEG")], 30),
        "A PNG of 108 megapixels": of_files([huge_file("RGBA PNG")], 40),
        **{
            f"60 MiB, caller {n}": Traffic(wire.pixels_array(large.pixels), large, 20)
            for n in "1234"
        },
    }


def reload_often(path, has_ended):
    for turn, model in enumerate(itertools.cycle(MODELS)):
        if has_ended.wait(5):
            break
        path.write_bytes(model.file.data[:9999] if turn % 5 == 4 else model.file.data)
    return turn


def harm_workers(server, has_ended):
    """Gives when each harm began, and when the server was whole again."""
    outages = []
    for number in itertools.cycle([signal.SIGSTOP, signal.SIGKILL]):
        if has_ended.wait(FAULT_SECONDS):
            break
        server.get("/metrics")  # what a worker has counted since the last scrape dies with it
        began = time.monotonic()
        os.kill(min(server.workers()), number)
        eventually(lambda: server.metric("worker_restarts_total") > len(outages))
        eventually(lambda: server.metric("workers", state="serving") == 2)
        outages.append((began, time.monotonic()))
    return outages


def cap_memory(server, most_mib, has_ended):
    """Kills a worker that passes the cap, as a container's limit would. Gives the highest peak."""
    peak = 0
    while not has_ended.wait(0.1):
        for worker in server.workers():
            with suppress(OSError, ValueError):  # it has just died
                peak = max(peak, own := status_mib(worker, "VmHWM"))
                if own > most_mib:
                    os.kill(worker, signal.SIGKILL)
    return peak


def cause(code, start, end, outages):
    was_harmed = any(start < until and end > since for since, until in outages)
    return "cut off with its worker" if was_harmed and code in CUT_OFF else code


def main(seconds=600):
    WORK.mkdir(parents=True, exist_ok=True)
    kinds, has_ended = traffic(), threading.Event()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(kinds) + 3) as pool:
        (path := Path(folder, "live.onnx")).write_bytes(MODELS[0].file.data)
        with Server(folder, "--workers=2") as server:
            at_rest = max(status_mib(worker, "VmRSS") for worker in server.workers())
            chores = [
                pool.submit(reload_often, path, has_ended),
                pool.submit(harm_workers, server, has_ended),
                pool.submit(cap_memory, server, at_rest + BUDGET_MIB, has_ended),
                *(pool.submit(kind.run, server, has_ended) for kind in kinds.values()),
            ]
            time.sleep(float(seconds))
            has_ended.set()
            reloads, outages, peak, *_ = (chore.result() for chore in chores)
            restarts = server.metric("worker_restarts_total")
            counted = {code: server.metric("requests_total", code=code) for code in COUNTED}

    table(["Calls", "Results"], *([name, dict(kind.results)] for name, kind in kinds.items()))
    failures = [failure for kind in kinds.values() for failure in kind.failures]
    causes = Counter(cause(*failure, outages) for failure in failures)
    print(
        f"{reloads} rewrites of the file; {len(outages)} workers frozen or killed, each replaced "
        f"within {max(until - since for since, until in outages):.0f} s; {restarts:.0f} restarts. "
        f"Failures: {dict(causes)}. In the metrics: {counted}. "
        f"Peak: {peak - at_rest:.0f} MiB beyond rest."
    )
    assert not any(kind.results["WRONG"] for kind in kinds.values())
    assert (restarts, counted["INTERNAL"]) == (len(outages), 0)
    del causes["cut off with its worker"]
    assert all(seen <= counted.get(code, 0) for code, seen in causes.items())


if __name__ == "__main__":
    main(*sys.argv[1:])
