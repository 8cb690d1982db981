"""Closed-loop gRPC load from h2load."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.support.environment import program, run

CLASSIFY = "/limner.v1.ClassifierService/Classify"
INFER = "/inference.GRPCInferenceService/ModelInfer"


class Result(NamedTuple):
    rate: float  # calls a second
    p50: float  # ms
    p99: float
    calls: int
    reply_bytes: float  # the mean; h2load counts a gRPC error as a success, but it has no body


def h2load(target, method, request, in_flight, seconds, connections=8):
    connections = min(connections, in_flight)
    with tempfile.TemporaryDirectory() as folder:
        body, log = Path(folder, "body"), Path(folder, "log")
        body.write_bytes(b"\0" + len(request).to_bytes(4, "big") + request)
        flags = [
            f"-D{int(seconds * 1000)}ms",
            f"-c{connections}",
            f"-m{in_flight // connections}",
            f"-d{body}",
            f"--log-file={log}",
        ]
        headers = "-H", "content-type: application/grpc", "-H", "te: trailers"
        report = run(
            program("h2load"), *flags, *headers, f"http://{target}{method}", timeout=seconds + 60
        ).stdout
        latencies = np.loadtxt(log, usecols=2, ndmin=1) / 1000
    data = int(re.search(r"\((\d+)\) data", report)[1])
    return Result(
        len(latencies) / seconds,
        *np.percentile(latencies, [50, 99]),
        len(latencies),
        data / len(latencies) - 5,
    )
