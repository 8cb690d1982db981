"""Replicas that come and go, workers, and requests that kill them."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import psutil
import pytest
import yaml

from limner import AsyncClient, Client, ServiceError
from limner.errors import InvalidInputError
from limner.v1 import classifier_pb2 as pb
from limner.v1.classifier_pb2_grpc import ClassifierServiceStub
from tests.support.environment import ROOT, SNEAKER, require
from tests.support.network import fragile_relay, name_server
from tests.support.servers import Server, eventually, free_port, load

PICTURE = SNEAKER.read_bytes()


def gently(call):
    """Leaves the CPU to the servers that are starting."""
    return lambda: (call(), time.sleep(0.01))


def pod(stack, number, port):
    """A server with an address of its own."""
    with socket.socket() as probe:
        require(probe.connect_ex(("127.0.0.2", port)) != socket.errno.EADDRNOTAVAIL, "127.0.0.2")
    server = Server("fashion-classic", f"--host=127.0.0.{number}", f"--port={port}")
    server.address = f"127.0.0.{number}"
    return stack.enter_context(server)


def test_replicas_share_the_calls_and_restart_unnoticed():
    with ExitStack() as stack:
        servers = [pod(stack, 1, free_port()) for _ in range(2)]
        client = stack.enter_context(Client([f"localhost:{server.port}" for server in servers]))
        with load(gently(lambda: client.classify(PICTURE)), threads=2) as results:
            for server in servers:
                eventually(lambda s=server: s.metric("requests_total") > 20)
                assert server.stop() == 0
                fresh = pod(stack, 1, server.port)
                eventually(lambda s=fresh: s.metric("requests_total") > 20)
        assert set(results) == {"ok"}


def test_a_rolling_update_behind_a_name_fails_no_call():
    """Each old pod stops as soon as a new one is ready, which is harsher than the manifests."""
    with ExitStack() as stack:
        port, runner = free_port(), stack.enter_context(asyncio.Runner())
        pods = [pod(stack, number, port) for number in (2, 3)]
        prefix = stack.enter_context(name_server(lambda: [pod.address for pod in pods]))
        client = stack.enter_context(Client(f"{prefix}limner.test:{port}"))
        other = AsyncClient(f"{prefix}limner.test:{port}")
        with (
            load(gently(lambda: client.classify(PICTURE)), threads=2) as results,
            load(gently(lambda: runner.run(other.classify(PICTURE))), threads=1) as async_results,
        ):
            for number in (4, 5):
                pods.append(pod(stack, number, port))
                assert pods.pop(0).stop() == 0
            for new in pods:
                eventually(lambda s=new: s.metric("requests_total") > 10, seconds=15)
        runner.run(other.close())
        assert set(results) == set(async_results) == {"ok"}


def test_the_deployments_pace_suits_a_stock_client():
    """At 30 times the speed. The name lags by as much as a cluster's DNS cache, and the client
    looks it up as seldom as gRPC does. It has no retry policy."""
    deployment = yaml.safe_load((ROOT / "deploy/kubernetes/base/deployment.yaml").read_text())
    options = [("grpc.dns_min_time_between_resolutions_ms", 1000)]
    with ExitStack() as stack:
        port = free_port()
        old, new = pod(stack, 2, port), pod(stack, 3, port)
        ready_at = time.monotonic() + 0.5

        def addresses():
            return [old.address, new.address][: 1 + (time.monotonic() > ready_at + 1)]

        target = f"{stack.enter_context(name_server(addresses))}limner.test:{port}"

        def fresh_stub():
            stub = ClassifierServiceStub(
                stack.enter_context(grpc.insecure_channel(target, options))
            )
            stub.ListModels(pb.ListModelsRequest())
            time.sleep(0.1)
            return stub

        stubs = []  # whose last look-ups are of every age
        while time.monotonic() < ready_at + deployment["spec"]["minReadySeconds"] / 30:
            stubs.append(fresh_stub())
        assert old.stop() == 0
        for stub in stubs:
            assert stub.Classify(pb.ClassifyRequest(files=[PICTURE]), timeout=10).predictions


def test_targets_that_refuse_or_never_answer_cost_no_call(server):
    async def ask():
        async with AsyncClient(targets, timeout=4) as client:
            return [(await client.classify(PICTURE)).label for _ in range(6)]

    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = silent.getsockname()[1], free_port(), server.port
        targets = [f"127.0.0.1:{port}" for port in ports]
        with Client(targets, timeout=4) as client:
            assert [client.classify(PICTURE).label for _ in range(6)] == ["Sneaker"] * 6
        assert asyncio.run(ask()) == ["Sneaker"] * 6


def test_a_target_in_a_list_must_make_sense(server):
    with pytest.raises(InvalidInputError, match=r"cannot resolve 127\.0\.0\.1:port"):
        Client([server.target, "127.0.0.1:port"])


def test_a_request_that_kills_workers_is_sent_only_twice(server):
    poison, deaths = b"poison" * 4, []
    with ExitStack() as stack:
        targets = [
            stack.enter_context(fragile_relay(server.port, poison, deaths)) for _ in range(4)
        ]
        client = stack.enter_context(Client(targets))
        with pytest.raises(ServiceError, match="cut off"):
            client.classify(poison)
        assert len(deaths) == 2
        assert client.classify(PICTURE).label == "Sneaker"

        async def ask():
            async with AsyncClient(targets) as other:
                await other.classify(poison)

        with pytest.raises(ServiceError, match="cut off"):
            asyncio.run(ask())
        assert len(deaths) == 4


def test_overlapping_calls_reach_every_worker_and_lone_ones_keep_one_connection(server):
    def own_ports():
        held = psutil.Process().net_connections()
        return {c.laddr.port for c in held if c.raddr and c.raddr.port == server.port}

    def workers_reached():
        ports = own_ports() - before
        held = (psutil.Process(pid).net_connections() for pid in server.workers())
        return sum(any(c.raddr and c.raddr.port in ports for c in each) for each in held)

    before = own_ports()
    with Client(server.target) as client, ThreadPoolExecutor(4) as threads:
        for _ in range(20):
            client.classify(PICTURE)
        assert len(own_ports() - before) == 1

        def is_spread():
            list(threads.map(client.classify, [PICTURE] * 20))
            return workers_reached() == 2

        eventually(is_spread)
