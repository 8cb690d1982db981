"""Whether near-copies move the held-out figures, and what finding them costs.

    python -m tests.benchmarks.copies [--limit N] [DATA ...]

Exports each DATA as it is, with each file twice, and with changed copies. With no DATA, times the
search alone on 6,000 to 600,000 small images.
"""

import argparse
import resource
import time

import numpy as np
from PIL import Image

from limner_exporter import export
from limner_exporter.choosing.copies import find_groups
from limner_exporter.datasets import Dataset, read_dataset
from tests.benchmarks.measuring import WORK, table
from tests.support.copying import augmented, brightened, cropped, tilted
from tests.support.pictures import encoded


def same(picture, rng):
    return picture


VERSIONS = {
    "as it is": [same],
    "each file twice": [same, same],
    "with brightened, cropped and tilted copies": [same, brightened, cropped, tilted],
    "three copies with all of those, and no original": [augmented] * 3,
}


def held_out(source, limit):
    dataset, rng = read_dataset(source, "train", limit), np.random.default_rng(0)
    opened = Image.fromarray if isinstance(dataset.images, np.ndarray) else Image.open
    pictures = [opened(image).copy() for image in dataset.images]
    pictures = [each.convert("L") if each.mode == "1" else each for each in pictures]
    for name, changes in VERSIONS.items():
        files = [encoded(change(each, rng), "BMP") for change in changes for each in pictures]
        card = export(files, np.tile(dataset.classes, len(changes)), WORK / "copies.onnx")
        yield source, name, len(files), card.recipe["groups"], f"{card.held_out['accuracy']:.1%}"


def collages(count, rng):
    """Distinct small images without end: each is quarters of four garments."""
    garments = read_dataset("fashion-mnist", "train").images
    images = np.empty((count, 28, 28), np.uint8)
    for rows in (slice(14), slice(14, None)):
        for columns in (slice(14), slice(14, None)):
            images[:, rows, columns] = garments[rng.integers(60_000, size=count), rows, columns]
    return Dataset(images, np.arange(count) % 10, list("0123456789"))


def costs():
    rng = np.random.default_rng(0)
    for name, count in [
        ("collages", 6000),
        ("Fashion-MNIST", 0),
        ("collages", 60_000),
        ("collages", 600_000),
    ]:
        dataset = collages(count, rng) if count else read_dataset("fashion-mnist", "train")
        started = time.process_time()
        sizes = np.bincount(find_groups(dataset, seed=0))
        seconds = f"{time.process_time() - started:.1f}"
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        yield name, len(dataset), len(sizes), sizes.max(), seconds, peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", nargs="*")
    parser.add_argument("--limit", type=int)
    given = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    for source in given.data:
        table(["Set", "Version", "Images", "Groups", "Held out"], *held_out(source, given.limit))
    if not given.data:
        table(["Set", "Images", "Groups", "Largest", "CPU, s", "Peak so far, MiB"], *costs())
