"""The server on a GPU beside the server on the CPUs: gpu [--stand-in] [MODEL ...] [SERVE'S FLAGS]

With --stand-in, the tests' stand-in takes the GPU's place. That tries the batching, and no GPU.
"""

import argparse
import os
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from limner import Model
from limner.cpus import available_cpus
from limner.model.parity import probe_images
from tests.benchmarks.h2load import CLASSIFY, checked_rate
from tests.benchmarks.measuring import in_turns, table
from tests.support.servers import Server, request_of, with_stand_in_device

ROUNDS, SECONDS = int(os.environ.get("ROUNDS", 3)), 2.0
CPUS = available_cpus()
_QUEUED_SECONDS = 0.3  # of a worker's time on the CPU: a slow model gets smaller loads
LOADS = {  # images a call, calls in flight, connections
    "Single images": (1, 16 * CPUS, 4 * CPUS),
    "Batches": (64, 4 * CPUS, 4 * CPUS),
    "Batches, one connection": (64, 4 * CPUS, 1),
    "Large calls": (1024, 4 * CPUS, 4 * CPUS),
    "A lone large call": (4096, 1, 1),
}


def compare(name, flags, env):
    model = Model.load(name)
    image = model.framing.frame_pixels(probe_images(model.file)[-1:])
    with ExitStack() as stack:
        cpu = stack.enter_context(Server(name, f"--workers={CPUS}"))
        gpu = stack.enter_context(
            Server(name, f"--workers={CPUS}", "--provider=cuda", *flags, env=env)
        )
        for load, (count, in_flight, connections) in LOADS.items():
            most = _QUEUED_SECONDS * CPUS / model.seconds_an_image / in_flight
            request = request_of(image, count := int(np.clip(most, 1, count)))
            rate = partial(partial, checked_rate, method=CLASSIFY, request=request, seconds=SECONDS)
            measures = {
                server: rate((server.target, []), in_flight=in_flight, connections=connections)
                for server in (cpu, gpu)
            }
            before = _images_and_runs(gpu)
            on_cpu, on_gpu = (count * calls for calls in in_turns(measures, ROUNDS).values())
            images, on_device, runs = _images_and_runs(gpu) - before
            rates = f"{on_cpu:,.0f}", f"{on_gpu:,.0f}", f"{on_gpu / on_cpu:.2f}x"
            use = f"{on_device / images:.0%}", f"{on_device / max(1, runs):.0f}"
            yield [model.name, load, count, *rates, *use]


def _images_and_runs(server):
    names = "batch_size_sum", "device_batch_size_sum", "device_batch_size_count"
    return np.array([server.metric(name) for name in names])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["fashion"])
    parser.add_argument("--stand-in", action="store_true")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        stand_in = with_stand_in_device(Path(folder)) | {"STAND_IN_REPEATS": "1"}
        env = stand_in if arguments.stand_in else {}
        rows = [row for model in arguments.models for row in compare(model, flags, env)]
    rates = "CPU, images a second", "Stand-in" if arguments.stand_in else "GPU", "Ratio"
    table(["Model", "Load", "Images a call", *rates, "On the device", "Its mean batch"], *rows)


if __name__ == "__main__":
    main()
