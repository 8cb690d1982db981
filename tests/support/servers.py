"""Real server processes on loopback, and load for them."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import textwrap
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from limner.v1.classifier_pb2_grpc import ClassifierServiceStub
from tests.support.environment import LIMNER


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60, failure="timed out"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, failure
        time.sleep(0.01)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def http_get(url):
    try:
        with urllib.request.urlopen(url, timeout=10) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


@contextmanager
def background(*command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet | options) as process:
        try:
            yield process
        finally:
            process.terminate()


def children(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in file.read_text().split()]


def starting_with(code, folder):
    """Variables under which every process of a server runs `code` first."""
    (folder / "sitecustomize.py").write_text(textwrap.dedent(code))
    return {"PYTHONPATH": os.pathsep.join([str(folder), *filter(None, [os.getenv("PYTHONPATH")])])}


class Server:
    """`limner serve`, by default with one worker, on ports of the system's choosing."""

    def __init__(self, *arguments, env=None, command=LIMNER, stdout=None):
        defaults = {"PORT": 0, "METRICS_PORT": 0, "WORKERS": 1, "DRAIN_DELAY": 0}
        variables = {f"LIMNER_{name}": str(value) for name, value in defaults.items()}
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "serve", *map(str, arguments)],
                stdout=stdout,
                stderr=log,
                env=os.environ | variables | (env or {}),
            )
        try:
            eventually(lambda: self.process.poll() is not None or self._is_ready(), 300)
        except BaseException:
            self.process.kill()
            raise
        assert self.process.poll() is None, self._log.read_text()
        (ready,) = (line for line in self.logs() if line["message"] == "Ready")
        self.target, self.metrics_address = ready["grpc"], ready["metrics"]
        self.http_address = ready.get("http")
        self.port = int(self.target.rpartition(":")[2])

    def _is_ready(self):
        return '"Ready"' in self._log.read_text()

    def logs(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def workers(self):
        return children(self.process.pid)

    def get(self, path):
        return http_get(f"http://{self.metrics_address}{path}")

    def metric(self, name, **labels):
        """The sum over the series that have those labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = (s for family in families for s in family.samples if s.name == f"limner_{name}")
        return sum(s.value for s in samples if labels.items() <= s.labels.items())

    def channel(self, service_config=None):
        """A stock client's connection of its own, with no retry policy unless given one."""
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
        if service_config:
            options.append(("grpc.service_config", json.dumps(service_config)))
        return grpc.insecure_channel(self.target, options)

    def stub(self, service_config=None):
        return ClassifierServiceStub(self.channel(service_config))

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        self._folder.cleanup()


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@contextmanager
def load(call, threads=4, seconds=120):
    """Calls in a loop during the block. Counts "ok", and each failure by its status or type."""
    results, done = Counter(), threading.Event()
    lock, deadline = threading.Lock(), time.monotonic() + seconds

    def loop():
        while not done.is_set() and time.monotonic() < deadline:
            try:
                call()
                result = "ok"
            except Exception as error:
                result = error.code().name if isinstance(error, grpc.RpcError) else repr(error)
            with lock:
                results[result] += 1

    workers = [threading.Thread(target=loop) for _ in range(threads)]
    for worker in workers:
        worker.start()
    try:
        eventually(lambda: results["ok"] >= threads)
        yield results
    finally:
        done.set()
        for worker in workers:
            worker.join()


def with_stand_in_device(folder):
    """Variables under which `--provider cuda` gets the stand-in."""
    path = str(Path(__file__).with_name("stand_in_device.py"))
    code = f"exec(open({path!r}).read(), {{'__name__': 'stand_in'}})"
    return starting_with(code, folder) | {"ORT_DISABLE_TELEMETRY": "1"}


def request_of(images, count, **fields):
    pixels = wire.pixels_message(np.resize(images, (count, *images.shape[1:])))
    return pb.ClassifyRequest(pixels=pixels, **fields)
