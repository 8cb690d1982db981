"""limner's clients on one server: python -m tests.benchmarks.clients [OTHER_CHECKOUT]

With another checkout, its clients take turns with these on the same server.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from limner import AsyncClient, Client

ROOT = Path(__file__).parents[2]
ROUNDS, SECONDS = 5, 0.5


def rate(call, images=1, threads=1):
    def loop(_):
        calls = 0
        while time.perf_counter() < started + SECONDS:
            call()
            calls += 1
        return calls

    call()
    started = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        return images * sum(pool.map(loop, range(threads))) / (time.perf_counter() - started)


async def async_rate(target, image, tasks):
    async def loop():
        calls = 0
        while time.perf_counter() < started + SECONDS:
            await client.classify(image)
            calls += 1
        return calls

    async with AsyncClient(target) as client:
        await client.classify(image)
        started = time.perf_counter()
        calls = await asyncio.gather(*(loop() for _ in range(tasks)))
        return sum(calls) / (time.perf_counter() - started)


def rates(target):
    """Images a second, by load."""
    pixels = np.resize(
        np.load(ROOT / "tests/data/fashion-sample.npz")["test_images"], (10_000, 28, 28)
    )
    files = [(ROOT / "samples/sneaker.png").read_bytes()] * 2000
    with Client(target) as client:
        return {
            "`Client`, a lone call": rate(lambda: client.classify(pixels[0])),
            "`Client`, 64 images a call": rate(lambda: client.classify_batch(pixels[:64]), 64),
            "`Client`, single images from 8 threads": rate(
                lambda: client.classify(pixels[0]), 1, 8
            ),
            "`Client`, 64 a call from 4 threads": rate(
                lambda: client.classify_batch(pixels[:64]), 64, 4
            ),
            "`Client`, a batch of 10,000": rate(lambda: client.classify_batch(pixels), 10_000),
            "`Client`, a batch of 2,000 PNGs": rate(lambda: client.classify_batch(files), 2000),
            "`AsyncClient`, a lone call": asyncio.run(async_rate(target, pixels[0], 1)),
            "`AsyncClient`, 64 tasks": asyncio.run(async_rate(target, pixels[0], 64)),
        }


def rates_of(checkout, target):
    program = (
        f"import json, runpy; print(json.dumps(runpy.run_path({__file__!r})['rates']({target!r})))"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(checkout, "service"))}
    return json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))


def main(*others):
    from tests.support.servers import Server  # which the other checkout may not be able to import

    with Server("fashion", f"--workers={os.cpu_count()}") as server:
        rounds = [
            [rates_of(each, server.target) for each in (ROOT, *others)] for _ in range(ROUNDS)
        ]
    print("| Load | Images a second |", *(f"Times {Path(other).name}'s |" for other in others))
    print("| --- | --- |", *("--- |" for _ in others))
    for load in rounds[0][0]:
        own = statistics.median(found[0][load] for found in rounds)
        ratios = (
            statistics.median(found[0][load] / found[1 + other][load] for found in rounds)
            for other in range(len(others))
        )
        print(f"| {load} | {own:,.0f} |", *(f"{ratio:.2f} |" for ratio in ratios))


if __name__ == "__main__":
    main(*sys.argv[1:])
