"""Closed-loop gRPC load from h2load."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.benchmarks.contenders import first_reply
from tests.support.environment import program, run

CLASSIFY = "/limner.v1.ClassifierService/Classify"
INFER = "/inference.GRPCInferenceService/ModelInfer"
_HEADERS = "-H", "content-type: application/grpc", "-H", "te: trailers"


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
        body.write_bytes(_framed(request))
        flags = [
            f"-D{int(seconds * 1000)}ms",
            f"-c{connections}",
            f"-m{in_flight // connections}",
            f"-d{body}",
            f"--log-file={log}",
        ]
        report = run(
            program("h2load"), *flags, *_HEADERS, f"http://{target}{method}", timeout=seconds + 60
        ).stdout
        latencies = np.loadtxt(log, usecols=2, ndmin=1) / 1000
    data = int(re.search(r"\((\d+)\) data", report)[1])
    return Result(
        len(latencies) / seconds,
        *np.percentile(latencies, [50, 99]),
        len(latencies),
        data / len(latencies) - 5,
    )


def checked_rate(server, method, request, in_flight, seconds, connections=8):
    """Calls a second, each of which got a whole reply."""
    (target, _), request = server, request.SerializeToString()
    size = len(first_reply(target, method, request))
    result = h2load(target, method, request, in_flight, seconds, connections)
    assert result.reply_bytes >= 0.98 * size, "calls failed"
    return result.rate


def counted_rate(server, method, request, in_flight, calls):
    """Calls a second, for slow ones: all of them end, so none is left to burden the next turn."""
    return calls / _seconds(server, method, request, [f"-n{calls}", f"-c{in_flight}"], calls)


def stream_rate(server, request, messages=5000):
    """Messages a second on one stream."""
    return messages / _seconds(server, CLASSIFY, request, ["-n1"], messages, is_stream=True)


def _seconds(server, method, request, flags, replies, is_stream=False):
    (target, _), request = server, request.SerializeToString()
    size = len(_framed(first_reply(target, method, request)))
    with tempfile.TemporaryDirectory() as folder:
        (body := Path(folder, "body")).write_bytes(_framed(request) * (replies if is_stream else 1))
        url = f"http://{target}{method}{'Stream' * is_stream}"
        report = run(program("h2load"), *flags, f"-d{body}", *_HEADERS, url, timeout=120).stdout
    assert f"({size * replies}) data" in report, f"calls to {method} failed:\n{report}"
    took, unit = re.search(r"finished in ([\d.]+)(m?)s", report).groups()
    return float(took) / (1000 if unit else 1)


def _framed(message):
    return b"\0" + len(message).to_bytes(4, "big") + message
