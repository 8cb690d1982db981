"""Checks a data set before a model is built from it: `limner audit`."""

import os

import numpy as np

from limner.arrays import Indices
from limner_exporter.assessing.audit.embedding import FOR_LABELS, FOR_LOOK_ALIKES, embed
from limner_exporter.assessing.audit.findings import Audit, Rows
from limner_exporter.assessing.audit.look_alikes import group_look_alikes
from limner_exporter.assessing.audit.reading import read_collection
from limner_exporter.assessing.audit.suspects import find_suspects
from limner_exporter.choosing.copies import find_copies
from limner_exporter.features.table import find_preset
from limner_exporter.head.clustering import rows_by_class
from limner_exporter.options import Options

__all__ = ["Audit", "audit"]


def audit(
    data: str | os.PathLike[str],
    *,
    features: str | os.PathLike[str] = "detectors",
    provider: str = "cpu",
    label_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
) -> Audit:
    """`data` is the DATA of `limner export`, or a folder with no labels. Changes no file."""
    options = Options(features=os.fspath(features), provider=provider, mirror=False, rotate=False)
    preset = find_preset(options)  # fails before the data is read
    collection = read_collection(data, label_column=label_column, image_folder=image_folder)
    dataset = collection.dataset
    groups, duplicates = find_copies(dataset, options.seed)
    detail = FOR_LABELS if collection.is_labelled else FOR_LOOK_ALIKES
    readable, points = embed(dataset, groups, preset, options, detail)
    suspects = find_suspects(points, dataset.classes[readable], groups[readable], options.seed)
    likely = [dataset.labels[index] for index in suspects.likely]
    look_alikes = [] if collection.is_labelled else group_look_alikes(points, options.seed)
    return Audit(
        collection,
        options.features,
        unreadable=np.setdiff1d(np.arange(len(dataset)), readable).tolist(),
        duplicates=_repeated(duplicates),
        suspects=list(zip(readable[suspects.rows].tolist(), likely, strict=True)),
        agreement=suspects.agreement,
        look_alikes=[readable[rows].tolist() for rows in look_alikes],
    )


def _repeated(numbers: Indices) -> list[Rows]:
    """The rows that share each number, where several do; the largest sets first."""
    sets = [rows.tolist() for rows in rows_by_class(numbers) if len(rows) > 1]
    return sorted(sets, key=len, reverse=True)
