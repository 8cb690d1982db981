"""How much of the server's rate one caller gets: by one connection, one call or one stream."""

import os
from contextlib import ExitStack
from functools import partial

import numpy as np

from limner.v1 import classifier_pb2 as pb
from tests.benchmarks import contenders
from tests.benchmarks.h2load import CLASSIFY, checked_rate, stream_rate
from tests.benchmarks.measuring import in_turns, table
from tests.support.environment import LIMNER, SAMPLE
from tests.support.pictures import encoded, photographed
from tests.support.servers import request_of

ROUNDS, SECONDS = int(os.environ.get("ROUNDS", 5)), 1.0
IMAGES = np.load(SAMPLE)["test_images"]
THUMBNAILS = [encoded(photographed(i, 3, size=(136, 102), at=(20, 9)), "JPEG") for i in IMAGES]


def images_a_second(server, count, in_flight, connections, as_files=False):
    files = pb.ClassifyRequest(files=(THUMBNAILS * 2)[:count])
    request = files if as_files else request_of(IMAGES, count)
    return count * checked_rate(server, CLASSIFY, request, in_flight, SECONDS, connections)


def main():
    cpus = sorted(os.sched_getaffinity(0))
    many, one_image = 4 * len(cpus), request_of(IMAGES, 1)
    with ExitStack() as stack:

        def start(*flags, **options):
            return stack.enter_context(contenders.limner("fashion", *flags, **options))

        whole, floor = start(), stack.enter_context(contenders.empty_handler())
        confined = start(command=["taskset", "-c", str(cpus[0]), *LIMNER])
        rate = partial(partial, images_a_second)
        comparisons = {  # each load, and what it is set against
            "Batches of 64 over one connection; over many": (
                rate(whole, 64, many, 1),
                rate(whole, 64, 2 * many, 2 * many),
            ),
            "One call of 2,048 raw images at a time; many of 64": (
                rate(whole, 2048, 1, 1),
                rate(whole, 64, 2 * many, 2 * many),
            ),
            "One call of 400 JPEGs at a time; many of 16": (
                rate(whole, 400, 1, 1, True),
                rate(whole, 16, 2 * many, 2 * many, True),
            ),
            "Single images, one worker with CPUs to spare; confined to one": (
                rate(start("--workers=1"), 1, 32, 4),
                rate(confined, 1, 32, 4),
            ),
            "The same with `--no-pin-cpus`": (
                rate(start("--workers=1", "--no-pin-cpus"), 1, 32, 4),
                rate(confined, 1, 32, 4),
            ),
            "One stream of single images; concurrent calls on one connection": (
                partial(stream_rate, whole, one_image),
                rate(whole, 1, 64, 1),
            ),
            "The same; concurrent calls on many": (
                partial(stream_rate, whole, one_image),
                rate(whole, 1, 8 * many, many),
            ),
            "The same; a stream to an empty handler": (
                partial(stream_rate, whole, one_image),
                partial(stream_rate, floor, one_image),
            ),
        }
        rows = []
        for name, pair in comparisons.items():
            own, other = in_turns(dict(enumerate(pair)), ROUNDS).values()
            rows.append([name, f"{own:,.0f}", f"{other:,.0f}", f"{own / other:.2f}"])
    table(["Load; what it is set against", "Images a second", "Against", "Ratio"], *rows)


if __name__ == "__main__":
    main()
