"""Plants wrong labels and re-encoded copies, and seeks them with the audit and with cleanlab.

    python -m tests.benchmarks.auditing DATA CLEANLAB_PYTHON [SEED ...]

CLEANLAB_PYTHON is the interpreter of an environment with `cleanlab[datalab]`. It is given the
audit's own features, and neither side's time includes making those.
"""

import json
import sys
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

from limner_exporter.assessing.audit.embedding import FOR_LABELS, embed
from limner_exporter.assessing.audit.suspects import find_suspects
from limner_exporter.choosing.copies import find_copies
from limner_exporter.choosing.copies.thumbnails import Thumbnails
from limner_exporter.datasets import Dataset, read_dataset
from limner_exporter.head.clustering import rows_by_class
from limner_exporter.options import Options
from tests.benchmarks.measuring import WORK, table
from tests.support.environment import run
from tests.support.pictures import encoded

WRONG, COPIES = 10, 50


def planted(clean, rng):
    """The data set, the rows with wrong labels, and the pairs of copies."""
    wrong, copied = np.split(rng.permutation(len(clean))[: WRONG + COPIES], [WRONG])
    classes, count = clean.classes.copy(), len(clean.labels)
    classes[wrong] = (classes[wrong] + rng.integers(1, count, WRONG)) % count
    copies = [
        encoded(Image.open(clean.images[row]), "JPEG", quality=int(rng.integers(40, 96)))
        for row in copied
    ]
    dataset = Dataset(clean.images + copies, np.r_[classes, classes[copied]], clean.labels)
    return dataset, set(wrong), set(zip(copied, range(len(clean), len(dataset)), strict=True))


def cpu_timed(action, *arguments):
    started = time.process_time()
    return action(*arguments), time.process_time() - started


def main(data, python, seeds):
    clean, labels, duplicates = read_dataset(data, "train"), defaultdict(list), defaultdict(list)
    WORK.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        dataset, wrong, pairs = planted(clean, np.random.default_rng(seed))
        copies, copies_time = cpu_timed(find_copies, dataset, 0)
        points = embed(dataset, copies.groups, Options(), FOR_LABELS).points
        suspects, suspects_time = cpu_timed(
            find_suspects, points, dataset.classes, copies.groups, 0
        )
        pixels = Thumbnails.read(dataset.images).grey.reshape(len(dataset), -1).astype(np.float32)
        np.savez(WORK / "audit.npz", features=points, pixels=pixels, labels=dataset.classes)
        peer = Path(__file__).with_name("peers") / "cleanlab_audit.py"
        theirs = json.loads(run(python, peer, WORK / "audit.npz").stdout)
        for name, (rows, seconds) in {
            "limner": (suspects.rows, suspects_time),
            "cleanlab, its nearest neighbours": theirs["by_neighbours, features"],
            "cleanlab, logistic regression": theirs["by_regression, features"],
        }.items():
            hits = [len(wrong.intersection(rows[:first])) for first in (10, 20, None)]
            labels[name].append([*hits, len(rows), seconds])
        for name, (sets, seconds) in {
            "limner, decoding included": (rows_by_class(copies.duplicates), copies_time),
            "cleanlab, on the features": theirs["duplicates, features"],
            "cleanlab, on the pixels": theirs["duplicates, pixels"],
        }.items():
            found = {pair for rows in sets for pair in combinations(sorted(rows), 2)}
            duplicates[name].append([len(found & pairs), len(found - pairs), seconds])
    for heading, results in (
        ([f"Of {WRONG} wrong labels", "In the first 10", "First 20", "Found", "Flagged"], labels),
        ([f"Of {COPIES} copies", "Found", "Other pairs"], duplicates),
    ):
        rows = ([name, *np.mean(runs, axis=0).round(1)] for name, runs in results.items())
        table([*heading, "CPU, s"], *rows)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], list(map(int, sys.argv[3:])) or range(5))
