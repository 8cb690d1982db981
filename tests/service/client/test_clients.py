import asyncio
import contextlib
import socket

import grpc
import numpy as np
import pytest

from limner import AsyncClient, Client, LimnerError, Outcome, ServiceError
from limner.limits import MAX_IMAGES, MAX_MESSAGE_BYTES
from tests.support.environment import SNEAKER
from tests.support.pictures import encoded, photographed
from tests.support.servers import Server, eventually, free_port, load


def with_async_client(target, use, **options):
    async def main():
        async with AsyncClient(target, **options) as client:
            return await use(client)

    return asyncio.run(main())


def test_all_three_classes_agree_on_any_mix_of_images(server, client, model, images):
    photo = photographed(images[1])
    mix = [
        SNEAKER,
        images[0],
        photo,
        b"broken",
        images[2] / 255,
        "missing.png",
        encoded(photo, "JPEG"),
        np.asarray(photo.convert("RGBA")),
    ]
    expected = model.classify_batch(mix, top_k=2)
    assert client.classify_batch(mix, top_k=2) == expected
    assert with_async_client(server.target, lambda c: c.classify_batch(mix, top_k=2)) == expected
    assert (
        with_async_client(
            server.target, lambda c: asyncio.gather(*(c.classify(i, top_k=2) for i in mix))
        )
        == expected
    )
    assert (
        with_async_client(server.target, lambda c: c.explain(photo)).margin
        == model.explain(photo).margin
    )


def test_a_batch_over_the_limits_is_split(client, model, images):
    many = np.resize(images, (MAX_IMAGES + 16, 28, 28))
    assert client.classify_batch(many) == model.classify_batch(many)
    heavy = [SNEAKER.read_bytes() + bytes(25 * 2**20)] * 3 + [bytes(MAX_MESSAGE_BYTES)]
    assert [p.outcome for p in client.classify_batch(heavy)] == [Outcome.ANSWERED] * 3 + [
        Outcome.UNREADABLE
    ]


def test_concurrent_calls_merge_and_do_not_disturb_each_other(model, images):
    async def crowd(client):
        calls = [
            asyncio.create_task(client.classify(image, top_k=row % 2))
            for row, image in enumerate(images)
        ]
        doomed = [
            asyncio.create_task(client.classify(images[0], model="other")),
            asyncio.create_task(client.classify(images[0] * np.nan)),
        ]
        cancelled = asyncio.create_task(client.classify(images[0]))
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        cancelled.cancel()
        assert all(
            isinstance(e, LimnerError)
            for e in await asyncio.gather(*doomed, return_exceptions=True)
        )
        return await asyncio.gather(*calls)

    with Server() as server:
        assert with_async_client(server.target, crowd) == [
            model.classify(image, top_k=row % 2) for row, image in enumerate(images)
        ]
        assert server.metric("requests_total", code="OK") == 2


def test_deadlines_hold_against_a_server_that_never_answers(images):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        target = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ServiceError, match="DEADLINE_EXCEEDED"):
            Client(target, timeout=0.1).classify(images[0])
        with pytest.raises(grpc.RpcError) as failure:
            with_async_client(target, lambda client: client.classify(images[0], timeout=0.1))
        assert failure.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED


def test_three_replicas_share_the_calls_and_restart_unnoticed(images):
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(Server("--port", free_port())) for _ in range(3)]
        client = stack.enter_context(Client([f"localhost:{server.port}" for server in servers]))
        with load(lambda: client.classify(images[0]), threads=2) as results:
            for server in servers:
                eventually(lambda s=server: s.metric("requests_total") > results["ok"] / 20)
                assert server.stop() == 0
                fresh = stack.enter_context(Server("--port", server.port))
                eventually(lambda s=fresh: s.metric("requests_total") > 300)
        assert set(results) == {"ok"}
