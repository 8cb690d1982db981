"""Says how the data was read, so that a misreading shows before any work is done."""

from collections import Counter
from pathlib import Path

import numpy as np

from limner_exporter.datasets.dataset import Dataset
from limner_exporter.datasets.parts import words
from limner_exporter.progress import log

_MOST_CLASSES = 20
_MOST_NOTES = 10  # with one reason


def log_reading(source: Path, dataset: Dataset) -> None:
    origin, labels = dataset.origin, dataset.labels
    log.info("Read %s as %s", source, origin.layout)
    if origin.part:
        others = f"; not read: {', '.join(origin.other_parts)}" if origin.other_parts else ""
        log.info("  Part: %s%s", origin.part, others)
    else:
        log.info("  No parts, so all of it is used")
    groups = "" if dataset.groups is None else f", {len(np.unique(dataset.groups)):,} groups"
    log.info(
        "  %s images%s, %s classes: %s", f"{len(dataset):,}", groups, len(labels), _counts(dataset)
    )
    reasons: Counter[str] = Counter()
    for note in [*origin.notes, *_look_alikes(labels)]:
        reasons[reason := note.rpartition(": ")[2]] += 1
        if reasons[reason] <= _MOST_NOTES:
            log.warning("%s", note)
    for reason, count in reasons.items():
        if count > _MOST_NOTES:
            log.warning("And %s more: %s", f"{count - _MOST_NOTES:,}", reason)


def _counts(dataset: Dataset) -> str:
    """All of a few classes; of many, the largest and the smallest."""
    counts = np.bincount(dataset.classes, minlength=len(dataset.labels))
    texts = [f"{label} ({count:,})" for label, count in zip(dataset.labels, counts, strict=True)]
    if len(texts) > _MOST_CLASSES:
        texts = [texts[place] for place in np.argsort(-counts, kind="stable")]
        texts[_MOST_CLASSES // 4 : -_MOST_CLASSES // 4] = ["..."]
    return ", ".join(texts)


def _look_alikes(labels: list[str]) -> list[str]:
    """Case can tell letters apart, but in a word it is more often a slip."""
    firsts: dict[str, str] = {}
    return [
        f"Kept both {first} and {label} as classes: they differ only in case or marks"
        for label in labels
        if len(words(label)) > 2
        and (first := firsts.setdefault(words(label) or label, label)) != label
    ]
