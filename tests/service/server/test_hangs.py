"""No failure hides from the probes."""

import shutil
import subprocess
import sys

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from limner import Model
from limner.model.file import model_path
from limner.server.processes.pulse import Pulse
from limner.v1 import classifier_pb2 as pb
from tests.support.environment import SNEAKER
from tests.support.servers import Server, background, eventually, frozen, request_of, starting_with

SERVING, NOT_SERVING = 1, 2


def test_a_frozen_worker_is_unready_at_once_and_replaced_with_the_newest_file(tmp_path, images):
    shutil.copy(model_path("fashion"), tmp_path / "m.onnx")
    with Server(tmp_path, "--reload-interval=0.05") as server:
        with frozen(*server.workers()):
            eventually(lambda: server.get("/readyz")[0] == 503, 5)
            shutil.copy(model_path("fashion-classic"), tmp_path / "m.onnx")
            assert server.get("/livez")[0] == 200
            assert server.metric("workers", state="unresponsive") == 1
            newest = Model.load("fashion-classic").version
            eventually(lambda: server.metric("model_info", version=newest))
        assert server.get("/readyz")[0] == 200
        assert server.stub().Classify(request_of(images, 1)).model_version == newest
        assert "Killing a frozen worker" in [line["message"] for line in server.logs()]
        with frozen(*server.workers()):
            assert server.stop() == 0


def test_a_busy_process_has_a_pulse_and_a_deadlocked_one_has_none():
    def has_hung(code):
        ready = f"print(flush=True)\n{code}"
        with background(sys.executable, "-c", ready, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            pulse, clock = Pulse(process.pid), psutil.Process(process.pid)
            pulse.note_heard()
            for _ in range(4):
                used = sum(clock.cpu_times()[:2])
                eventually(lambda u=used: "sleep" in code or sum(clock.cpu_times()[:2]) > u + 0.06)
                for _ in range(20):
                    pulse.tick()
            return pulse.has_hung()

    assert not has_hung("while True: pass")
    assert has_hung("import time; time.sleep(99)")


def test_with_no_model_it_is_not_ready_and_tells_any_number_of_watchers(tmp_path):
    shutil.copy(model_path("fashion-classic"), tmp_path / "m.onnx")
    with Server(tmp_path, "--reload-interval=0.05") as server:
        health = health_pb2_grpc.HealthStub(server.channel())
        watches = [health.Watch(health_pb2.HealthCheckRequest(), timeout=120) for _ in range(300)]
        assert {next(watch).status for watch in watches} == {SERVING}
        (tmp_path / "m.onnx").rename(tmp_path / "away")
        assert {next(watch).status for watch in watches} == {NOT_SERVING}
        assert server.get("/readyz")[0] == 503
        (tmp_path / "away").rename(tmp_path / "m.onnx")
        assert {next(watch).status for watch in watches} == {SERVING}
        eventually(lambda: server.get("/readyz")[0] == 200)
        assert server.stop() == 0


def test_a_request_that_kills_workers_is_retried_only_once_by_a_stock_client(tmp_path):
    fatal = """
        import os
        from limner.images import preparing
        read = preparing.prepare
        preparing.prepare = lambda images, *more, **named: (
            os._exit(9) if images == [b"fatal"] else read(images, *more, **named)
        )
    """
    backoff = {"initialBackoff": "0.1s", "maxBackoff": "0.1s", "backoffMultiplier": 1}
    policy = {"maxAttempts": 5, "retryableStatusCodes": ["UNAVAILABLE"], **backoff}
    config = {"methodConfig": [{"name": [{}], "waitForReady": True, "retryPolicy": policy}]}
    with Server("fashion-classic", env=starting_with(fatal, tmp_path)) as server:
        stub = server.stub(config)
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            stub.Classify(pb.ClassifyRequest(files=[b"fatal"]), timeout=120)
        stub.Classify(pb.ClassifyRequest(files=[SNEAKER.read_bytes()]), timeout=120)
        assert server.metric("worker_restarts_total") == 2


def test_one_worker_serves_with_no_call_that_only_linux_has(tmp_path, images):
    hidden = """
        import os, signal, socket
        for module, names in [
            (os, "sched_getaffinity sched_setaffinity sched_yield memfd_create fork"),
            (signal, "SIGCHLD SIGHUP"),
            (socket, "SO_REUSEPORT send_fds recv_fds"),
        ]:
            for name in names.split():
                delattr(module, name)
    """
    env = starting_with(hidden, tmp_path) | {"LIMNER_WORKERS": ""}
    with Server("fashion-classic", "--http-port=0", env=env) as server:
        assert len(server.workers()) == 1
        assert len(server.stub().Classify(request_of(images, 999)).predictions) == 999
        assert server.stop() == 0
