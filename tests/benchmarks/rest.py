"""limner's HTTP port, with its default settings, beside PyTriton, MLServer, LitServe and mosec.

Each peer's settings are tried on each load, and its best go on to rounds in which all take turns.
A server is suspended between its turns, as some poll while idle. Name peers to run only those.
"""

import io
import json
import os
import signal
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from limner import Model
from limner.cpus import available_cpus
from limner.model.file import model_path
from tests.benchmarks import rest_peers
from tests.benchmarks.measuring import cpu_seconds, family, table
from tests.benchmarks.rest_peers import CONTENDERS, Contender, Question
from tests.support.environment import SAMPLE, program, run
from tests.support.servers import Server, eventually

ROUNDS, SECONDS = int(os.environ.get("ROUNDS", 3)), float(os.environ.get("TURN_SECONDS", 0.8))
MODEL = os.environ.get("MODEL", "fashion")
SAMPLES = np.load(SAMPLE)
IMAGES = SAMPLES["test_images"][:64]
LABELS = Model.load(MODEL).labels


def jpeg(side):
    image = Image.fromarray(IMAGES[0]).resize((side, side), Image.Resampling.BICUBIC)
    image.convert("RGB" if side > 28 else "L").save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


LOADS = {  # what is sent, and how many calls are in flight
    "A lone raw image": (IMAGES[:1], 1),
    "A lone JPEG": (jpeg(28), 1),
    "Single raw images": (IMAGES[:1], 64),
    "Single JPEGs of 28 x 28": (jpeg(28), 64),
    "Single JPEGs of 448 x 448": (jpeg(448), 64),
    "Batches of 64 raw images": (IMAGES, 16),
}
EXPECTED = [LABELS.index(p.best_guess) for p in Model.load(MODEL).classify_batch(IMAGES)]


def native(images):
    path = f"/v1/classify?model={MODEL}"
    if isinstance(images, bytes):
        return Question(path, {}, images)
    pixels = {"data": rest_peers.as_base64(images), "height": 28, "width": 28}
    return rest_peers.as_json(path, {"pixels": pixels})


def native_guesses(headers, body):
    return [LABELS.index(p["best_guess"]) for p in json.loads(body)["predictions"]]


OURS = {
    "limner /v1": Contender(native, native_guesses, {}),
    "limner /v2": Contender(
        partial(rest_peers.binary_tensor, model=MODEL), rest_peers.binary_guesses, {}
    ),
}


def signal_all(server, number):
    for pid in (pid for root in server[1] for pid in family(root)):
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def awake(name, server):
    """limner would take suspended workers for hung, and PyTriton may not answer again."""
    signal_all(server, signal.SIGCONT)
    try:
        yield
    finally:
        if name not in (*OURS, "PyTriton"):
            signal_all(server, signal.SIGSTOP)


def checked_question(name, server, images):
    contender = (OURS | CONTENDERS)[name]
    path, headers, body = question = contender.ask(images)
    headers = {"Content-Type": "application/octet-stream"} | headers

    def ask():
        request = urllib.request.Request(f"http://{server[0]}{path}", body, headers)
        with suppress(OSError), urllib.request.urlopen(request, timeout=20) as reply:
            return contender.guesses(reply.headers, reply.read())

    count = 1 if isinstance(images, bytes) else len(images)
    guesses = eventually(ask, 45, f"{name} does not answer")
    assert guesses == EXPECTED[:count], f"{name} answers wrongly"
    return question


def h2load(address, question, in_flight, seconds):
    """Each call's latency, in ms."""
    with tempfile.TemporaryDirectory() as folder:
        body, log = Path(folder, "body"), Path(folder, "log")
        body.write_bytes(question.body)
        flags = f"-D{int(seconds * 1000)}ms", f"-c{in_flight}", f"-d{body}", f"--log-file={log}"
        headers = (f"-H{name}: {value}" for name, value in question.headers.items())
        url = f"http://{address}{question.path}"
        run(program("h2load"), "--h1", *flags, *headers, url, timeout=seconds + 60)
        statuses, microseconds = np.loadtxt(log, usecols=(1, 2), ndmin=2).T
    assert (statuses == 200).all(), f"{url} failed calls"
    return microseconds / 1000


def measure(name, server, load, seconds):
    """Calls a second, the median and 99th percentile in ms, and the server's µs of CPU a call."""
    images, in_flight = LOADS[load]
    with awake(name, server):
        question = checked_question(name, server, images)
        pids = [pid for root in server[1] for pid in family(root)]
        before = cpu_seconds(pids)
        latencies = h2load(server[0], question, in_flight, seconds)
        spent = cpu_seconds(pids) - before
        checked_question(name, server, images)  # and so what was left in its queue has gone
    calls = len(latencies)
    return calls / seconds, *np.percentile(latencies, [50, 99]), spent / calls * 1e6


def line_up(stack, peers):
    """By load and contender: the name of its best settings, and the server that has them."""
    limner = stack.enter_context(Server(MODEL, "--http-port=0", f"--workers={available_cpus()}"))
    ours = "default", (limner.http_address, [limner.process.pid])
    chosen = {(load, name): ours for load in LOADS for name in OURS}
    for name in peers:
        servers = {}
        for settings, start in CONTENDERS[name].settings.items():
            servers[settings] = server = stack.enter_context(start(model_path(MODEL)))
            stack.callback(signal_all, server, signal.SIGCONT)
            with awake(name, server):
                for images, _ in LOADS.values():  # until every model of it has loaded
                    checked_question(name, server, images)
                h2load(server[0], checked_question(name, server, IMAGES), 8, 0.5)
        for load in LOADS:
            rates = {s: measure(name, servers[s], load, SECONDS / 2)[0] for s in servers}
            best = max(rates, key=rates.get)
            chosen[load, name] = best, servers[best]
    return chosen


def report(peers, chosen, results):
    rows = []
    for load, (_, in_flight) in LOADS.items():
        medians = {name: np.median(results[load, name], axis=0) for name in [*OURS, *peers]}
        speeds = {name: 1 / m[1] if in_flight == 1 else m[0] for name, m in medians.items()}
        best_other = max((speeds[name] for name in peers if name != "mosec"), default=None)
        for name in sorted(speeds, key=speeds.get, reverse=True):
            (rate, p50, p99, cpu), rates = medians[name], np.transpose(results[load, name])[0]
            rivals = (best_other, speeds.get("mosec")) if name in OURS else (None, None)
            rows.append(
                [
                    *(load, name, chosen[load, name][0]),
                    f"{rate:,.0f} ({rates.min():,.0f} to {rates.max():,.0f})",
                    *(f"{p50:.2f}", f"{p99:.2f}", f"{cpu:.0f}"),
                    *(f"{speeds[name] / rival:.2f}x" if rival else "" for rival in rivals),
                ]
            )
    heading = "Server", "Settings", "Calls a second (range)", "p50, ms", "p99, ms", "CPU a call, µs"
    table([f"`{MODEL}`", *heading, "Over the best other", "Over mosec"], *rows)


def main(peers):
    started, results = time.monotonic(), defaultdict(list)
    with ExitStack() as stack:
        chosen = line_up(stack, peers)
        for _ in range(ROUNDS):
            for (load, name), (_, server) in sorted(chosen.items()):
                results[load, name].append(measure(name, server, load, SECONDS))
        report(peers, chosen, results)
    print(f"That took {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main(sys.argv[1:] or list(CONTENDERS))
