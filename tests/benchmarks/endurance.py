"""The server at rest, overloaded and over a million calls; and export at ten times the images.

Name any of at_rest, overload, a_million_calls and export_at_scale to run only those.
"""

import asyncio
import os
import subprocess
import sys
import time
from collections import defaultdict

import grpc
import numpy as np

from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from limner_exporter.datasets import read_dataset
from tests.benchmarks.h2load import CLASSIFY, INFER, h2load
from tests.benchmarks.measuring import WORK, cpu_seconds, family, megabytes, table, timed
from tests.support.environment import LIMNER
from tests.support.open_inference import infer_request
from tests.support.pictures import encoded, photographed
from tests.support.servers import Server

IMAGES = read_dataset("fashion-mnist", "test").images


def pixels(count, **fields):
    return pb.ClassifyRequest(
        pixels=wire.pixels_message(IMAGES[:count]), **fields
    ).SerializeToString()


def at_rest():
    server, seconds = timed(lambda: Server("--workers=2"))
    with server:
        pids = family(server.process.pid)
        before = cpu_seconds(pids)
        time.sleep(10)
        print(
            f"Two workers: ready in {seconds:.2f} s; "
            f"idle, {(cpu_seconds(pids) - before) / 10:.2%} of a core"
        )
        print(
            "Resident MB of the supervisor and each worker:",
            *(f"{megabytes([pid]):.0f}" for pid in pids),
            "\n",
        )


async def offered(server, request, rate, seconds=4):
    """Open-loop load, with a health check every 50 calls. Gives latencies by status, and the rates
    of calls and of answers from the first second to the last call."""
    latencies, answered_at = defaultdict(list), []

    async def call(method, body, name=""):
        started, status = time.perf_counter(), "OK"
        try:
            await channel.unary_unary(method)(body, timeout=10)
            answered_at.extend([time.perf_counter()] * (method == CLASSIFY))
        except grpc.RpcError as error:
            status = error.code().name
        latencies[name + status].append(time.perf_counter() - started)

    async with grpc.aio.insecure_channel(server.target) as channel, asyncio.TaskGroup() as calls:
        started = time.perf_counter()
        for number in range(int(rate * seconds)):
            await asyncio.sleep(started + number / rate - time.perf_counter())
            calls.create_task(call(CLASSIFY, request))
            if number % 50 == 0:
                calls.create_task(call("/grpc.health.v1.Health/Check", b"", "health "))
        ended = time.perf_counter()
    answers = sum(started + 1 < moment < ended for moment in answered_at)
    return latencies, rate * seconds / (ended - started), answers / (ended - started - 1)


def overloaded(server, request, factor):
    """The peak is measured on either side, as a machine's speed drifts."""

    def peak():
        return h2load(server.target, CLASSIFY, request, 8, 1).rate

    latencies, sent, answers = asyncio.run(offered(server, request, factor * (before := peak())))
    usual, statuses = (before + peak()) / 2, ("OK", "RESOURCE_EXHAUSTED", "health OK")
    medians = [np.median(latencies.pop(status, [0])) * 1000 for status in statuses]
    return sent / usual, 100 * answers / usual, *medians, sum(map(len, latencies.values()))


def overload():
    """One worker on one CPU, and the load on another. Each row is the median of five runs."""
    thumbnails = [photographed(image, 3, size=(136, 102), at=(20, 9)) for image in IMAGES[:16]]
    files = pb.ClassifyRequest(files=[encoded(thumbnail, "JPEG") for thumbnail in thumbnails])
    requests = {
        "16 JPEG files": files.SerializeToString(),
        "256 raw images": pixels(256),
        "64 raw images": pixels(64),
    }
    first, *_, last = everything = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {first})
    with Server() as server:
        os.sched_setaffinity(0, {last})
        rows = []
        for name, request in requests.items():
            for factors in ([5] * 5, [0.5]):
                runs = [overloaded(server, request, factor) for factor in factors]
                sent, *figures = np.median(runs, axis=0)
                rows.append([name, f"{sent:.1f}x", *(f"{figure:.0f}" for figure in figures)])
    os.sched_setaffinity(0, everything)
    times = "An answer, median ms", "A refusal", "A health check"
    table(["A call", "Sent, of peak", "Goodput, %", *times, "Other failures"], *rows)


def a_million_calls():
    files = [encoded(photographed(IMAGES[0], 2, size=(80, 70), at=(5, 5)), "JPEG"), b"broken"]
    mix = [
        (CLASSIFY, pixels(1), 3),
        (CLASSIFY, pixels(3, model="fashion-classic", top_k=3), 0.5),
        (CLASSIFY, pixels(100), 0.3),
        (CLASSIFY, pb.ClassifyRequest(files=files).SerializeToString(), 0.5),
        (CLASSIFY, pixels(1, model="unknown"), 0.5),
        (
            "/limner.v1.ClassifierService/Explain",
            pb.ExplainRequest(file=files[0]).SerializeToString(),
            0.2,
        ),
        (
            INFER,
            infer_request(IMAGES[:2]).SerializeToString(),
            1,
        ),
    ]
    with Server("--workers=2") as server:

        def send(least):
            calls = 0
            for _ in range(100):
                calls += sum(
                    h2load(server.target, method, body, 32, seconds).calls
                    for method, body, seconds in mix
                )
                server.get("/metrics")
                if calls >= least:
                    break
            return calls, megabytes(family(server.process.pid))

        (_, before), (calls, after) = send(150_000), send(1_000_000)
        print(
            f"After {calls:,} mixed calls: "
            f"from {before:.0f} MB to {after:.0f} MB ({after / before - 1:+.1%})"
        )
        print(
            "The larger worker:",
            f"{max(megabytes([pid]) for pid in server.workers()):.0f} MB\n",
        )


def export_at_scale():
    data, rows = read_dataset("fashion-mnist", "train"), []
    for times in (1, 10):
        np.savez(
            WORK / "scale.npz",
            images=np.tile(data.images, (times, 1, 1)),
            labels=np.tile(data.classes, times),
        )
        command = [*LIMNER, "export", WORK / "scale.npz", "--mirror", "-o", WORK / "scale.onnx"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        (_, status, usage), seconds = timed(lambda pid=process.pid: os.wait4(pid, 0))
        assert status == 0
        rows.append(
            [
                f"{times * len(data):,}",
                f"{times * data.images.nbytes / 1e6:.0f}",
                f"{seconds:.0f}",
                f"{usage.ru_maxrss * 1024 / 1e6:.0f}",
            ]
        )
    table(["Images", "Their MB", "Export, s", "Peak MB"], *rows)


if __name__ == "__main__":
    for part in (at_rest, overload, a_million_calls, export_at_scale):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
