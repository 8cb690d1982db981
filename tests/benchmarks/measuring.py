"""Timing and tables that the benchmarks share."""

import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime

from tests.support.environment import ROOT
from tests.support.servers import children

WORK = Path(os.environ.get("BENCHMARK_DIR", ROOT / "build/benchmarks"))


def side_by_side(actions, rounds=15, seconds=0.05):
    """The median seconds of each action. They take turns, so that noise falls on all alike."""
    times = {name: [] for name in actions}
    for _ in range(rounds):
        for name, action in actions.items():
            action()
            count, started = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - started) < seconds:
                action()
                count += 1
            times[name].append(elapsed / count)
    return {name: float(np.median(values)) for name, values in times.items()}


def in_turns(measures, rounds):
    """The median of each function's results. They take turns, so that noise falls on all alike."""
    results = [[measure() for measure in measures.values()] for _ in range(rounds)]
    return dict(zip(measures, np.median(results, axis=0), strict=True))


def timed(action):
    started = time.perf_counter()
    return action(), time.perf_counter() - started


def one_thread(model):
    """Plain onnxruntime: gives a function from images to all the outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return lambda images: session.run(None, {"images": images})


def table(heading, *rows):
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def family(pid):
    return [pid, *(descendant for child in children(pid) for descendant in family(child))]


def _proc_files(pids, name):
    for pid in pids:
        with suppress(OSError):  # some peers start short-lived helpers
            yield Path(f"/proc/{pid}/{name}").read_text()


def cpu_seconds(pids):
    fields = (stat.rpartition(")")[2].split() for stat in _proc_files(pids, "stat"))
    return sum(int(f[11]) + int(f[12]) for f in fields) / os.sysconf("SC_CLK_TCK")


def megabytes(pids, kind="Rss"):
    """`kind` "Pss" divides shared pages among the processes that share them."""
    lines = "".join(_proc_files(pids, "smaps_rollup")).splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{kind}:")) * 1024 / 1e6
