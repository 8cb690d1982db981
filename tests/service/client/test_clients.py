import asyncio
import pickle
import socket
import sys

import grpc
import numpy as np
import psutil
import pytest

from limner import AsyncClient, Client, LimnerError, Model, Outcome, ServiceError
from limner.limits import MAX_IMAGES, MAX_MESSAGE_BYTES
from tests.support.environment import SNEAKER, run
from tests.support.pictures import encoded, photographed
from tests.support.servers import Server, eventually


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


def test_a_clients_thresholds_replace_the_servers(server, model, images):
    thresholds = {"min_confidence": 0.999, "max_strangeness": 0.8}
    expected = Model.load("fashion", **thresholds).classify_batch(images)
    changed = next(
        row for row, image in enumerate(images) if model.classify(image) != expected[row]
    )
    with Client(server.target, **thresholds) as client:
        assert client.classify_batch(images) == expected
        assert client.explain(images[changed]).prediction.outcome == expected[changed].outcome
    assert (
        with_async_client(server.target, lambda c: c.classify_batch(images), **thresholds)
        == expected
    )


def test_an_async_client_works_in_one_loop_after_another(server, model, images, caplog):
    def connections():
        held = psutil.Process().net_connections()
        return sum(c.status == "ESTABLISHED" and c.raddr.port == server.port for c in held)

    async def abandon_a_call():
        await client.classify(images[1])
        asyncio.ensure_future(client.classify(images[1]))  # noqa: RUF006

    async def use_and_close():
        async with client:
            return await client.classify(images[0])

    client, expected, before = AsyncClient(server.target), model.classify(images[0]), connections()
    for _ in range(3):
        assert asyncio.run(client.classify(images[0])) == expected
        asyncio.run(abandon_a_call())
    assert [asyncio.run(use_and_close()) for _ in range(2)] == [expected] * 2
    eventually(lambda: connections() <= before)
    assert not caplog.records


def test_a_failure_can_cross_to_another_process(client, images):
    with pytest.raises(ServiceError) as failure:
        client.classify(images[0], model="other")
    copy = pickle.loads(pickle.dumps(failure.value))
    assert (copy.code(), str(copy)) == (grpc.StatusCode.NOT_FOUND, str(failure.value))


def test_a_client_loads_no_runtime_and_leaves_pillow_alone(server):
    program = f"""
import re, sys
from PIL import Image, ImageFile

def settings():
    names = [(m, name) for m in (Image, ImageFile) for name in vars(m) if name.isupper()]
    return [repr(getattr(*name)) for name in names]

Image.init()
before = settings()
from limner import AsyncClient, Client

path = {str(SNEAKER)!r}
heic = bytes([0, 0, 0, 24]) + b"ftypheic" + bytes(40)
client = Client({server.target!r})
assert client.classify_batch([path, Image.open(path), heic])[1].label == "Sneaker"
assert settings() == before
print([name for name in sys.modules if re.match(r"[^.]*(onnx|heif)", name)])
"""
    assert run(sys.executable, "-c", program).stdout == "[]\n"
