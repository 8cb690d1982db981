"""limner, with its default settings, beside PyTriton, MLServer and an empty grpcio handler.

Each peer's settings are tried on each load, and its best go on to rounds in which all take turns.
With BASELINE set to the folder of another checkout, that version of limner takes part too.
"""

import asyncio
import contextlib
import itertools
import os
import time
from collections import defaultdict
from functools import partial

import numpy as np

from limner import AsyncClient, Model
from limner.cpus import available_cpus
from limner.drawing.colours import FAINT, FOR, INK, MUTED
from limner.drawing.style import styled_figure
from limner.model.file import model_path
from limner.server.protocols.open_inference.messages import message_class
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from limner_exporter.datasets.fashion_mnist import LABELS
from tests.benchmarks import contenders
from tests.benchmarks.h2load import CLASSIFY, INFER, h2load
from tests.benchmarks.measuring import cpu_seconds, family, megabytes, table
from tests.support.environment import ROOT, SAMPLE
from tests.support.open_inference import infer_request

ROUNDS, SECONDS = int(os.environ.get("ROUNDS", 5)), 0.5
BASELINE = os.environ.get("BASELINE")
MODELS = {name: model_path(name) for name in ("fashion", "fashion-classic")}
LOADS = {
    "A lone call": (1, 1),
    "1 image a call, 64 in flight": (1, 64),
    "64 images a call, 8 in flight": (64, 8),
}
LONE, SINGLES, BATCHES = LOADS
IMAGES = np.load(SAMPLE)["test_images"][:64]
GUESSES = {name: Model.load(name).run(IMAGES).best_guess for name in MODELS}
SETTINGS = {
    "PyTriton": [
        partial(contenders.pytriton, MODELS, *s) for s in [(1, 0), (2, 0), (1, 1000), (2, 1000)]
    ],
    "MLServer": [partial(contenders.mlserver, MODELS, *s) for s in [(0, 0), (0, 64), (2, 0)]],
    "MLServer, a pinned copy a CPU": [partial(contenders.mlserver, MODELS, 0, 0, available_cpus())],
    "Empty handler": [contenders.empty_handler],
    "limner": [contenders.limner],
    **({"limner, baseline": [partial(contenders.limner, checkout=BASELINE)]} if BASELINE else {}),
}


def checked_request(contender, target, model, count):
    """The method, a request that is answered rightly, and the size of that answer."""
    is_native = contender in ("limner", "limner, baseline", "Empty handler")
    if is_native:
        request = pb.ClassifyRequest(model=model, pixels=wire.pixels_message(IMAGES[:count]))
    else:
        request = infer_request(IMAGES[:count], model, {"scores": 0})
    method, request = CLASSIFY if is_native else INFER, request.SerializeToString()
    reply, expected = contenders.first_reply(target, method, request), GUESSES[model][:count]
    if not is_native:
        (raw,) = message_class("ModelInferResponse").FromString(reply).raw_output_contents
        assert (np.frombuffer(raw, np.float32).reshape(count, 10).argmax(1) == expected).all()
    elif contender != "Empty handler":
        predictions = pb.ClassifyResponse.FromString(reply).predictions
        agreement = np.mean([LABELS.index(p.best_guess) for p in predictions] == expected)
        assert agreement >= (1 if contender == "limner" else 0.8)  # a baseline has its own models
    return method, request, len(reply)


def measure(contender, server, model, load, seconds=SECONDS):
    """A result, the server's CPU a call in µs, and its memory in MB."""
    (target, roots), (count, in_flight) = server, LOADS[load]
    method, request, size = checked_request(contender, target, model, count)
    pids = [pid for root in roots for pid in family(root)]
    before = cpu_seconds(pids)
    result = h2load(target, method, request, in_flight, seconds)
    assert result.reply_bytes >= 0.98 * size, f"{contender} failed calls"
    return *result[:3], (cpu_seconds(pids) - before) / result.calls * 1e6, megabytes(pids, "Pss")


async def merged_singles(target, model):
    async def task(row):
        calls = 0
        while time.perf_counter() < deadline:
            assert (await client.classify(IMAGES[row])).best_guess == LABELS[GUESSES[model][row]]
            calls += 1
        return calls

    async with AsyncClient(target, model=model) as client:
        await client.classify(IMAGES[0])
        deadline = time.perf_counter() + SECONDS
        return sum(await asyncio.gather(*map(task, range(64)))) / SECONDS


def line_up(stack):
    """By model, load and contender: the server with the best settings for that load."""
    started = {name: [stack.enter_context(s()) for s in each] for name, each in SETTINGS.items()}
    for server in itertools.chain(started["PyTriton"], started["MLServer"]):
        for model in MODELS:  # until they have all finished starting
            checked_request("a peer", server[0], model, 1)
    servers = {}
    for contender, tried in (started | {"limner, Open Inference": started["limner"]}).items():
        for model, load in itertools.product(MODELS, LOADS):
            if contender != "Empty handler" or model == "fashion":
                seconds = 0.4 if len(tried) > 1 else 0.1  # only to warm it up
                rates = [measure(contender, server, model, load, seconds)[0] for server in tried]
                servers[model, load, contender] = tried[np.argmax(rates)]
    return servers


def spread(rates):
    return f"{np.median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"


def report(results, merged):
    medians = {key: np.median(rounds, axis=0) for key, rounds in results.items()}
    for model in MODELS:
        rows, best = [], {}
        for load in LOADS:
            own = {key[2]: key for key in results if key[:2] == (model, load)}
            peers = [medians[own[name]] for name in ("PyTriton", "MLServer")]
            best[load] = max(peer[0] for peer in peers)
            for name, key in sorted(own.items(), key=lambda item: -medians[item[1]][0]):
                (rate, p50, p99, cpu, memory), rates = medians[key], np.transpose(results[key])[0]
                lead = min(peer[1] for peer in peers) / p50 if load == LONE else rate / best[load]
                figures = f"{p50:.2f}", f"{p99:.2f}", f"{cpu:.0f}", f"{memory:.0f}", f"{lead:.2f}x"
                rows.append([load, name, spread(rates), *figures])
        lead = f"{np.median(merged[model]) / best[SINGLES]:.2f}x"
        client = "Single images from 64 tasks", "limner, `AsyncClient`"
        figures = "Calls a second (range)", "p50, ms", "p99, ms", "CPU a call, µs", "MB", "Lead"
        table(
            [f"`{model}`", "Server", *figures],
            *rows,
            [*client, spread(merged[model]), *[""] * 4, lead],
        )
    return medians


def draw(medians):
    names = "limner", "limner, Open Inference", "PyTriton", "MLServer"
    with styled_figure(9, 2.1, str(ROOT / "docs/serving.png"), layout="constrained") as figure:
        for axes, load in zip(figure.subplots(1, 3, sharey=True), LOADS, strict=True):
            values = [medians["fashion", load, name][int(load == LONE)] for name in names]
            bars = axes.barh(names, values, 0.65, color=[FOR, FOR, FAINT, FAINT])
            axes.bar_label(
                bars, fmt="{:.2f}" if load == LONE else "{:,.0f}", padding=3, color=MUTED
            )
            axes.set(xlim=(0, max(values) * 1.25), ylim=(3.6, -0.6), xticks=[])
            axes.set_xlabel("median ms (lower is better)" if load == LONE else "calls a second")
            axes.set_title(load, loc="left", size=9.5, weight="bold")
            axes.tick_params(length=0, labelcolor=INK)


def main():
    results, merged = defaultdict(list), defaultdict(list)
    with contextlib.ExitStack() as stack:
        servers = line_up(stack)
        target = servers["fashion", LONE, "limner"][0]
        for _ in range(ROUNDS):
            for (model, load, contender), server in sorted(servers.items()):
                results[model, load, contender].append(measure(contender, server, model, load))
            for model in MODELS:
                merged[model].append(asyncio.run(merged_singles(target, model)))
    draw(report(results, merged))


if __name__ == "__main__":
    main()
