"""One connection uses every worker, and every worker uses the device."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

from limner.cpus import allowed_cpus
from limner.server.core.sharing import SharedCall
from limner.server.processes.devices import DeviceRunner, Pace, warmed_pace
from limner.server.processes.pinning import Pins, better_cpus
from limner.server.processes.siblings import Siblings
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from tests.support.environment import require
from tests.support.pictures import encoded
from tests.support.servers import (
    Server,
    background,
    eventually,
    frozen,
    request_of,
    with_stand_in_device,
)


def cpu_seconds(pids):
    return [sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids]


@pytest.mark.parametrize("as_files", [False, True])
def test_a_large_call_is_shared_between_workers(server, model, images, as_files):
    files = [b"broken" if row % 50 == 7 else encoded(image) for row, image in enumerate(images)]
    times = 8 if as_files else 80
    request = (
        pb.ClassifyRequest(files=files * times) if as_files else request_of(images, 200 * times)
    )
    expected = model.classify_batch(files if as_files else images) * times
    stub, workers = server.stub(), server.workers()
    before = cpu_seconds(workers)
    for _ in range(2):
        assert wire.predictions_from(stub.Classify(request)) == expected
    used = [after - start for after, start in zip(cpu_seconds(workers), before, strict=True)]
    assert min(used) > max(used) / 10


def test_a_frozen_sibling_holds_up_neither_calls_nor_scrapes(model, images):
    request, expected = request_of(images, 4000), model.classify_batch(images) * 20

    def holds_the_connection(pid):
        return any(each.status == "ESTABLISHED" for each in psutil.Process(pid).net_connections())

    with Server("--workers=2", "fashion") as own:
        stub = own.stub()
        stub.Classify(request_of(images, 1))
        with frozen(*(pid for pid in own.workers() if not holds_the_connection(pid))):
            assert wire.predictions_from(stub.Classify(request, timeout=60)) == expected
            assert own.metric("workers", state="serving") == 1
            assert own.get("/readyz")[0] == 200


def test_workers_send_large_runs_to_the_devices_and_keep_small_ones(tmp_path, model, images):
    flags = "fashion", "--provider=cuda", "--workers=2", "--devices=2"
    with Server(*flags, env=with_stand_in_device(tmp_path)) as server:
        (loaded,) = (line for line in server.logs() if line["message"] == "Loaded a model")
        assert 1 <= loaded["most_images_on_cpu"] < 4000
        stub, expected = server.stub(), model.classify_batch(images)
        assert wire.predictions_from(stub.Classify(request_of(images, 1))) == expected[:1]
        assert server.metric("device_batch_size_sum") == 0

        def call(count):
            reply = server.stub().Classify(request_of(images, count))
            assert wire.predictions_from(reply) == (expected * 20)[:count]

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(call, [4000, 3, 1000, 2500]))
        assert 0 < server.metric("device_batch_size_sum") < server.metric("batch_size_sum")
        assert server.metric("predictions_total") == 7504
        for device in sorted(server.workers())[:2]:
            psutil.Process(device).kill()
        eventually(lambda: server.get("/readyz")[0] == 503)
        eventually(lambda: server.metric("workers", state="serving") == 4)
        call(4000)


@pytest.mark.parametrize("pace", [Pace(0, 0.04, 1), Pace(0.01, 1e-7, 2)])
def test_a_device_that_never_wins_leaves_the_cpu_its_own_batches(model, images, pace):
    runner = DeviceRunner(model, pace, devices=[])
    assert runner.images_a_run == model.images_a_run > 2
    assert len(runner.run(images[: runner.images_a_run])) == runner.images_a_run


def test_a_device_that_takes_one_image_a_run_is_used_if_it_is_quicker():
    def taking(seconds):
        times = {"seconds_an_image": seconds, "seconds_a_run": lambda count: seconds * count}
        return SimpleNamespace(images_a_run=1, framing=SimpleNamespace(shape=(28, 28)), **times)

    assert DeviceRunner(taking(0.03), warmed_pace(taking(0.02)), devices=[]).most_on_cpu == 0


def test_with_cpus_to_spare_workers_are_pinned_but_not_all_alike():
    require(len(allowed_cpus()) > 1 and hasattr(os, "sched_setaffinity"), "two CPUs, on Linux")
    chosen = set()
    with background("sleep", 60) as process:
        for _ in range(40):
            Pins(workers=1).pin(0, process.pid)
            (cpu,) = os.sched_getaffinity(process.pid)
            chosen.add(cpu)
    assert len(chosen) > 1
    assert better_cpus(used_by_others=0.5, spare={1: 0.9, 2: 0.1, 3: 0.4}) == [2]
    assert better_cpus(used_by_others=0.1, spare={1: 0}) == []


def test_the_last_slices_do_not_queue_at_a_busy_helper(model):
    siblings = Siblings([SimpleNamespace(is_idle=lambda: True, ask=lambda *_: "helper")])

    def workers_of(slices):
        served, own = SimpleNamespace(model=model), lambda _: time.sleep(0.2) or "own"
        return SharedCall(served, [[b"file"]] * slices, own, lambda _, who: who).parts(siblings)

    assert "helper" in workers_of(3)
    assert siblings.borrow() and siblings.borrow()  # for two other slices
    assert workers_of(3) == ["own"] * 3
