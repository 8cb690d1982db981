"""From labelled images to a model file."""

import hashlib
import os
from collections.abc import Iterable

import numpy as np

from limner.arrays import Indices
from limner.errors import InvalidInputError
from limner.images.preparing import prepare_one
from limner.images.sources import ImageBatch
from limner.model.card import ModelCard
from limner.model.file import PICTURES_KEY, TRAINING_KEY, ModelFile
from limner.model.pictures import pack_pictures
from limner.outputs import check_output, write_output
from limner_exporter import provenance
from limner_exporter.assembly import assemble
from limner_exporter.choosing.copies import find_groups
from limner_exporter.choosing.survey import survey
from limner_exporter.datasets import Dataset, read_dataset
from limner_exporter.errors import DataError
from limner_exporter.features.table import find_preset
from limner_exporter.fitting.training import Trained, train
from limner_exporter.options import Mode, Options, Vote
from limner_exporter.progress import log
from limner_exporter.recipe import Preset, Recipe
from limner_exporter.views.training_set import TrainingSet
from limner_exporter.views.views import Views

MAX_CLASSES = 5000


def export(
    data: str | os.PathLike[str] | ImageBatch,
    labels: Iterable[object] | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    groups: Iterable[object] | None = None,
    label_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
    features: str | os.PathLike[str] = "detectors",
    preset: str = "balanced",
    provider: str = "cpu",
    vote: Vote | None = None,
    limit: int | None = None,
    seed: int = 0,
    mirror: bool | None = None,
    rotate: bool | None = None,
    smooth: float | None = None,
    size: int | tuple[int, int] | None = None,
    cell: int | None = None,
    colour: bool | None = None,
    framing: Mode | None = None,
    prototypes: int | None = None,
    regularisation: float | None = None,
    target_error: float | None = None,
    pictures: bool = False,
) -> ModelCard:
    """Builds a model, writes it to `output`, and returns its card.

    `data` is the DATA of `limner export`; or a batch of images, with one of `labels`, and perhaps
    of `groups`, for each. The other arguments are that command's flags; those left as None are
    chosen on held-out images.
    """
    if output is None:
        raise InvalidInputError('name the file to write: export(..., output="model.onnx")')
    path = check_output(output, "model", inputs=[features])
    options = Options(
        features=os.fspath(features),
        preset=preset,
        provider=provider,
        vote=vote,
        limit=limit,
        seed=seed,
        mirror=mirror,
        rotate=rotate,
        smooth=smooth,
        size=(size, size) if isinstance(size, int) else size,
        cell=cell,
        colour=colour,
        framing=framing,
        prototypes=prototypes,
        regularisation=regularisation,
        target_error=target_error,
    )
    chosen = find_preset(options)  # fails before the data is read
    if isinstance(data, str | os.PathLike) and labels is None and groups is None:
        dataset = read_dataset(
            data, "train", limit, seed, label_column=label_column, image_folder=image_folder
        )
    elif isinstance(data, str | os.PathLike) or labels is None:
        raise InvalidInputError("give images with their labels, or a data set's path without")
    else:
        dataset = Dataset.from_labels(data, labels, groups)
        dataset = dataset.sample(limit or len(dataset), np.random.default_rng(seed))
    model = _build_model(dataset, chosen, options, pictures)
    card = ModelFile.parse(path.stem, model).card
    write_output(path, model)
    return card


def _build_model(dataset: Dataset, preset: Preset, options: Options, pictures: bool) -> bytes:
    _check_class_count(dataset.labels)
    groups = find_groups(dataset, options.seed)
    choice = preset.choose(survey(dataset, groups, options.seed, preset.sample), options)
    recipe, views = Recipe(preset, choice, options), preset.views(dataset, choice, options)
    classes, labels = _readable_classes(dataset, views.readable)
    groups = np.unique(groups[views.readable], return_inverse=True)[1]
    log.info("Found %d groups of near-copies among %d images", groups.max() + 1, len(groups))
    trained = train(TrainingSet.of(views, classes, groups), recipe)

    sources = provenance.digests_of(dataset.images)[views.readable]
    attachments = provenance.attachments(sources, views.frame_digests, trained.exemplars)
    if pictures:
        framing = choice.feature_map.framing
        shown = (dataset.images[row] for row in views.readable[trained.exemplars])
        framed = (prepare_one(image, framing) for image in shown)
        attachments[PICTURES_KEY] = pack_pictures(framed, len(trained.exemplars), framing)
    card = _card(recipe, trained, views, labels)
    card.recipe["groups"] = int(groups.max() + 1)
    card.recipe["training_sha256"] = hashlib.sha256(attachments[TRAINING_KEY]).hexdigest()
    return assemble(choice.feature_map, trained.head, trained.rule.calibration, card, attachments)


def _readable_classes(dataset: Dataset, rows: Indices) -> tuple[Indices, list[str]]:
    present, classes = np.unique(dataset.classes[rows], return_inverse=True)
    for missing in np.setdiff1d(np.arange(len(dataset.labels)), present):
        log.warning("Skipped the class %s: it has no usable image", dataset.labels[missing])
    labels = [dataset.labels[index] for index in present]
    _check_class_count(labels)
    return classes, labels


def _check_class_count(labels: list[str]) -> None:
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise DataError(
            f"a model needs from 2 to {MAX_CLASSES} classes with images, and this data has "
            f"{len(labels)}: {', '.join(labels[:3])}{', ...' * (len(labels) > 3)}"
        )


def _card(recipe: Recipe, trained: Trained, views: Views, labels: list[str]) -> ModelCard:
    feature_map, prototypes = recipe.choice.feature_map, trained.head.prototypes
    return ModelCard(
        labels=labels,
        framing=feature_map.framing,
        detectors=feature_map.channels,
        prototypes=np.bincount(prototypes.classes).tolist(),
        signs=[sign.value for sign in trained.head.signs],
        thresholds=trained.rule.thresholds,
        recipe={
            "features": feature_map.name,
            "preset": recipe.options.preset,
            "vote": recipe.vote,
            "cell": int(feature_map.cell),
            "mirror": bool(recipe.choice.mirror),
            "rotate": bool(recipe.choice.rotate),
            "smooth": float(feature_map.smooth),
            "seed": int(recipe.options.seed),
            "regularisation": trained.tuning.regularisation
            and float(trained.tuning.regularisation),
            "epsilon": round(prototypes.epsilon, 4),
            "training_images": len(views.readable),
            "copies": views.copies,
        },
        held_out=trained.held_out,
    )
