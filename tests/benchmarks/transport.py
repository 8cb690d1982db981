"""grpcio's threaded server against its aio one, and what pinning workers to CPUs is worth."""

from contextlib import ExitStack

import numpy as np

from limner.cpus import available_cpus
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from limner_exporter.datasets import read_dataset
from tests.benchmarks.contenders import empty_handler
from tests.benchmarks.h2load import CLASSIFY, h2load
from tests.benchmarks.measuring import table
from tests.support.servers import Server


def main():
    pixels = wire.pixels_message(read_dataset("fashion-mnist", "test", 1).images)
    request = pb.ClassifyRequest(model="fashion-classic", pixels=pixels).SerializeToString()
    with ExitStack() as stack:
        targets = {}
        for pinned in (False, True):
            for kind in ("aio", "threads"):
                targets[f"Empty handler, {kind}", pinned] = stack.enter_context(
                    empty_handler({}, kind, pinned)
                )[0]
            flags = f"--workers={available_cpus()}", "--pin-cpus" if pinned else "--no-pin-cpus"
            targets["limner", pinned] = stack.enter_context(Server(*flags)).target
        rounds = [
            [
                (
                    h2load(t, CLASSIFY, request, 1, 0.7).p50,
                    h2load(t, CLASSIFY, request, 64, 0.7).rate,
                )
                for t in targets.values()
            ]
            for _ in range(3)
        ]
    rows = (
        [name, "yes" if pinned else "no", f"{p50:.2f}", f"{rate:,.0f}"]
        for (name, pinned), (p50, rate) in zip(targets, np.median(rounds, axis=0), strict=True)
    )
    table(["Server", "Pinned", "A lone call, ms", "Calls a second, 64 in flight"], *rows)


if __name__ == "__main__":
    main()
