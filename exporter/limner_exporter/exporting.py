"""From labelled images to a model file."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.special

from limner.arrays import Indices, Pixels
from limner.errors import InvalidInputError
from limner.images.framing import Framing
from limner.images.sources import ImageBatch
from limner.model.card import ModelCard
from limner.model.file import ModelFile
from limner_exporter.assessing.quality import summarise
from limner_exporter.atomic import write_atomically
from limner_exporter.choosing.search import Mode, Overrides, choose
from limner_exporter.choosing.survey import survey
from limner_exporter.datasets import Dataset, read_dataset
from limner_exporter.errors import DataError
from limner_exporter.fitting.training import Trained, train
from limner_exporter.graph.assembly import assemble
from limner_exporter.loading import frame_dataset
from limner_exporter.progress import log
from limner_exporter.recipe import PRESETS, Recipe, Vote

MAX_CLASSES = 5000
_RANGES = {
    "limit": (1, np.inf),
    "seed": (0, 2**32 - 1),
    "smooth": (0, 8),
    "size": (8, 256),
    "cell": (1, 256),
    "prototypes": (1, 20_000),
    "regularisation": (1e-4, 1e4),
}


def export(
    data: str | os.PathLike[str] | ImageBatch,
    labels: Iterable[object] | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    preset: str = "balanced",
    vote: Vote | None = None,
    limit: int | None = None,
    seed: int = 0,
    mirror: bool = False,
    smooth: float | None = None,
    size: int | tuple[int, int] | None = None,
    cell: int | None = None,
    colour: bool | None = None,
    framing: Mode | None = None,
    prototypes: int | None = None,
    regularisation: float | None = None,
    pictures: bool = True,
) -> ModelCard:
    """Builds a model, writes it to `output`, and returns its card.

    `data` is a batch of images, with one of `labels` for each, or the DATA of `limner export`. The
    other arguments are that command's flags; those left as None are chosen on held-out images.
    """
    path = _checked_output(output)
    _check_ranges(limit=limit, seed=seed, smooth=smooth, size=size, cell=cell)
    _check_ranges(prototypes=prototypes, regularisation=regularisation)
    _check_choice("preset", preset, PRESETS)
    _check_choice("vote", vote or "nearest", ("weighted", "nearest"))
    _check_choice("framing", framing or "scene", ("object", "scene"))
    if colour and PRESETS[preset].is_classic:
        raise InvalidInputError("the classic preset sees only grey; choose another for colour")

    dataset = _training_data(data, labels, limit, seed)
    recipe = Recipe(
        PRESETS[preset],
        Framing("scene", 0, 0),  # `choose` fills in the framing and the cell
        cell=0,
        vote=vote or PRESETS[preset].vote,
        mirror=mirror,
        smooth=float(smooth or 0),
        seed=seed,
        prototypes=prototypes,
        regularisation=regularisation,
    )
    given = Overrides(
        (size, size) if isinstance(size, int) else size, cell, colour, framing, smooth
    )
    recipe = choose(recipe, survey(dataset, seed), given)
    images, classes, names = _readable(dataset, recipe.framing)
    del dataset
    trained = train(images, classes, recipe)
    card = _card(trained, classes, names)
    exemplars = images[trained.exemplars] if pictures else None
    model = assemble(trained.recipe, trained.head, trained.calibration, card, exemplars)
    write_atomically(path, model)
    return ModelFile.parse(path.stem, model).card


def _checked_output(output: str | os.PathLike[str] | None) -> Path:
    """Fails now what would otherwise fail after all the work."""
    if output is None:
        raise InvalidInputError('name the file to write: export(..., output="model.onnx")')
    path = Path(output)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        problem = "it is a folder" if path.is_dir() else "its folder is missing or read-only"
        raise InvalidInputError(f"cannot write {path}: {problem}")
    if path.suffix.lower() != ".onnx" and path.exists() and path.stat().st_size:
        raise InvalidInputError(f"{path} exists and is not an .onnx file; choose another output")
    return path


def _check_ranges(**values: Any) -> None:
    for name, value in values.items():
        low, high = _RANGES[name]
        if value is not None and not low <= np.min(value) <= np.max(value) <= high:
            raise InvalidInputError(f"{name} is {value}; it must be from {low:g} to {high:g}")


def _check_choice(name: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InvalidInputError(f"{name} is {value!r}; choose one of: {', '.join(choices)}")


def _training_data(
    data: str | os.PathLike[str] | ImageBatch,
    labels: Iterable[object] | None,
    limit: int | None,
    seed: int,
) -> Dataset:
    if isinstance(data, str | os.PathLike) and labels is None:
        dataset = read_dataset(data, "train", limit, seed)
    elif isinstance(data, str | os.PathLike) or labels is None:
        raise InvalidInputError("give images with their labels, or a data set's path without")
    else:
        dataset = Dataset.from_labels(data, labels)
        dataset = dataset.sample(limit or len(dataset), np.random.default_rng(seed))
    _check_class_count(dataset.labels)
    return dataset


def _readable(dataset: Dataset, framing: Framing) -> tuple[Pixels, Indices, list[str]]:
    images, rows = frame_dataset(dataset, framing)
    present, classes = np.unique(dataset.classes[rows], return_inverse=True)
    for missing in np.setdiff1d(np.arange(len(dataset.labels)), present):
        log.warning("Skipped the class %s: it has no usable image", dataset.labels[missing])
    names = [dataset.labels[index] for index in present]
    _check_class_count(names)
    return images, classes, names


def _check_class_count(labels: list[str]) -> None:
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise DataError(
            f"a model needs from 2 to {MAX_CLASSES} classes with images, and this data has "
            f"{len(labels)}: {', '.join(labels[:3])}{', ...' * (len(labels) > 3)}"
        )


def _card(trained: Trained, classes: Indices, labels: list[str]) -> ModelCard:
    recipe, thresholds = trained.recipe, trained.thresholds
    held_out: dict[str, float] = {"images": 0}
    if trained.held_out:
        rows, logits, signs = trained.held_out
        confidence = scipy.special.softmax(trained.calibration.sharpness * logits, axis=1).max(
            axis=1
        )
        is_familiar = trained.calibration.sign_scale.of(signs) <= thresholds.max_strangeness
        is_answered = is_familiar & (confidence >= thresholds.min_confidence)
        held_out = summarise(logits.argmax(axis=1) == classes[rows], is_answered, confidence)
    return ModelCard(
        labels=labels,
        framing=recipe.framing,
        detectors=recipe.detectors,
        prototypes=np.bincount(trained.head.prototypes.classes).tolist(),
        thresholds=thresholds,
        recipe={
            "preset": recipe.preset.name,
            "vote": recipe.vote,
            "cell": recipe.cell,
            "mirror": recipe.mirror,
            "smooth": recipe.smooth,
            "seed": recipe.seed,
            "regularisation": recipe.regularisation,
            "epsilon": round(trained.head.prototypes.epsilon, 4),
            "training_images": len(classes),
            "copies": trained.copies,
        },
        held_out=held_out,
    )
