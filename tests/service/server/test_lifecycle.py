import os
import queue
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from limner import Client
from limner.model.file import model_path
from limner.v1 import classifier_pb2 as pb
from tests.support.environment import refusal, require, run
from tests.support.pictures import encoded, photographed
from tests.support.servers import Server, eventually, frozen, is_listening, load, request_of


@pytest.fixture
def needs_proc():
    require(Path("/proc/thread-self/children").exists(), "Linux's /proc")


def test_a_port_in_use_is_an_error_even_if_it_could_be_shared(server):
    assert "already in use; choose another --port" in refusal("serve", "--port", server.port)
    metrics_port = server.metrics_address.rpartition(":")[2]
    assert "another --metrics-port" in refusal("serve", "--port=0", "--metrics-port", metrics_port)
    stranger = grpc.server(ThreadPoolExecutor(1))
    port = stranger.add_insecure_port("127.0.0.1:0")
    stranger.start()
    assert "already in use" in refusal("serve", "--workers=2", "--port", port)
    stranger.stop(0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.onnx"], "missing.onnx: No such file"),
        ([__file__], "not ONNX"),
        ([Path(__file__).parent], "no .onnx file"),
        (["--provider=nonesuch"], "nonesuch is not installed"),
        (["--default-model=other"], "the models are: fashion"),
        (["--tls-cert", __file__, "--tls-key", __file__], "give PEM files"),
        (["--tls-client-ca", __file__], "needs both"),
    ],
)
def test_a_bad_start_names_the_cause(arguments, message):
    assert message in refusal("serve", "--port=0", "--metrics-port=0", *arguments)


def test_a_serving_process_stays_light():
    code = (
        "import sys, limner.cli, limner.server.processes.worker, limner.server.processes.supervisor"
    )
    code += "; print(*sys.modules)"
    modules = set(run(sys.executable, "-c", code).stdout.split())
    assert not modules & {"onnx", "limner_exporter", "matplotlib", "scipy", "opentelemetry"}


def test_sigterm_turns_readiness_off_and_finishes_what_was_accepted(images):
    with Server("--drain-delay=1", "--grace-period=90", "--workers=2") as server:
        stub, outbox = server.stub(), queue.SimpleQueue()
        stream = stub.ClassifyStream(iter(outbox.get, None))
        outbox.put(request_of(images, 1))
        next(stream)
        watch = health_pb2_grpc.HealthStub(server.channel()).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        with load(lambda: stub.Classify(request_of(images, 20))) as results:
            slow = stub.Classify.future(
                pb.ClassifyRequest(files=[encoded(photographed(images[0]))] * 2000)
            )
            eventually(lambda: server.metric("queued_images") >= 2000)
            server.process.terminate()
            eventually(lambda: server.get("/readyz")[0] == 503)
            assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
            assert server.process.wait(50) == 0  # sooner than the grace period
        assert len(slow.result().predictions) == 2000
        # gRPC may cancel a call that arrives, and is not yet accepted, just as it stops.
        assert results.pop("CANCELLED", 0) <= 4
        assert set(results) == {"ok", "UNAVAILABLE"}
        with pytest.raises(grpc.RpcError, match="shutting down"):
            next(stream)
        outbox.put(None)


@pytest.mark.usefixtures("needs_proc")
@pytest.mark.parametrize("workers", [1, 2])
def test_a_killed_worker_is_replaced_unnoticed_even_while_the_file_is_broken(
    tmp_path, images, workers
):
    shutil.copy(model_path("fashion"), tmp_path / "m.onnx")
    with Server(tmp_path, f"--workers={workers}") as server, Client(server.target) as client:
        (tmp_path / "m.onnx").write_text("broken")
        with load(lambda: client.classify_batch(images[:5]), threads=2) as results:
            for killed, pid in enumerate(server.workers(), start=1):
                counted = server.metric("requests_total")
                os.kill(pid, signal.SIGKILL)
                eventually(lambda n=killed: server.metric("worker_restarts_total") == n)
                assert server.metric("requests_total") >= counted
                eventually(lambda n=results["ok"]: results["ok"] > n + 50)
        assert set(results) == {"ok"}
        assert len(server.workers()) == workers


def test_no_worker_outlives_a_killed_parent():
    with Server("--workers=2") as server:
        server.process.kill()
        eventually(lambda: not is_listening(server.port))


def test_overload_is_refused_while_health_and_small_calls_go_through(images):
    with Server("--max-queued-images=8000") as server, Client(server.target) as client:
        stub, large = server.stub(), request_of(images, 2500)
        with load(lambda: stub.Classify(large), threads=8) as results:
            eventually(lambda: results["RESOURCE_EXHAUSTED"] > 20)
            for _ in range(5):
                assert client.is_serving()
                assert client.classify(images[0]).label
                assert server.metric("queued_images") <= 8000
            assert len(list(stub.ClassifyStream(iter([large] * 2)))) == 2  # waits for room
        assert set(results) == {"ok", "RESOURCE_EXHAUSTED"}
        assert server.metric("queued_images") == 0
        assert len(stub.Classify(large).predictions) == 2500


def test_a_flood_of_small_calls_is_refused_with_its_reason_and_counted(images):
    with Server() as server, Client(server.target) as client:
        stub, request = server.stub(), request_of(images, 64)
        stub.Classify(request)

        def flood():
            with frozen(*server.workers()):  # so that the calls arrive together
                calls = [stub.Classify.future(request, timeout=60) for _ in range(1400)]
            assert client.is_serving()
            return [call.details() for call in calls if call.code().name != "OK"]

        refusals = eventually(flood)  # now and then the worker keeps up even so
        assert all("the queue is full" in details for details in refusals)
        assert server.metric("requests_total", code="RESOURCE_EXHAUSTED") == len(refusals)
        assert client.classify(images[0]).label


def test_a_killed_workers_counts_outlive_it_with_no_scrape(images):
    with Server() as server, Client(server.target) as client:
        client.classify_batch(images[:5])
        time.sleep(5)
        os.kill(server.workers()[0], signal.SIGKILL)
        eventually(lambda: server.metric("worker_restarts_total"))
        assert server.metric("predictions_total") == 5


def test_a_cancelled_call_stops_costing_and_large_photos_stall_nobody(images):
    photo = encoded(photographed(images[0], 60, size=(3000, 2000)))
    with Server() as server, Client(server.target) as client:
        stub = server.stub()
        slow = stub.Classify.future(pb.ClassifyRequest(files=[photo] * (50 * 2**20 // len(photo))))
        eventually(lambda: server.metric("queued_images"))
        assert all(client.classify(encoded(image)).best_guess for image in images[:50])
        assert slow.cancel()
        eventually(lambda: server.metric("requests_total", code="CANCELLED"))
        assert server.metric("queued_images") == 0


def test_a_stream_holds_back_a_sender_that_does_not_read(server, images):
    sent = []

    def requests():
        request = request_of(images, 2000)
        request.top_k = 10
        for _ in range(500):
            sent.append(1)
            yield request

    stream, before = server.stub().ClassifyStream(requests()), -1
    while before != len(sent):
        before = len(sent)
        time.sleep(1)
    stream.cancel()
    assert 0 < len(sent) < 200
