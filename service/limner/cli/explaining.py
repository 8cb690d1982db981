"""`limner explain`."""

import dataclasses
import json
from typing import TYPE_CHECKING, Any

import click

from limner.cli.options import (
    EXISTING_FILE,
    Command,
    classifier_options,
    data_options,
    open_classifier,
)
from limner.cli.output import printable, show_progress
from limner.errors import InvalidInputError, UnreadableImageError
from limner.outputs import check_output

if TYPE_CHECKING:
    from limner.results.explanation import Explanation, PrototypeMatch
    from limner_exporter.datasets import Dataset


def training_data_options(command: Command) -> Command:
    """Pass what they give to `read_training_part`."""
    return click.option(
        "--data",
        metavar="TRAINING_DATA",
        help="Show the prototypes' pictures, from the data that the model was built from.",
    )(data_options(command))


def read_training_part(data: str, is_served: bool, **reading: Any) -> "Dataset":
    if is_served:
        raise InvalidInputError("--data needs the model's file; give --model FILE and no --target")
    show_progress()
    from limner_exporter.datasets import read_dataset

    return read_dataset(data, "train", **reading)


@click.command()
@click.argument("file", type=EXISTING_FILE)
@click.option("-o", "--output", metavar="PICTURE.png", help="Draw the reasons in this picture.")
@click.option("--json", "as_json", is_flag=True, help="Print the numbers, as one JSON object.")
@classifier_options
@training_data_options
def explain(
    file: str,
    output: str | None,
    as_json: bool,
    data: str | None,
    label_column: str | None,
    image_folder: str | None,
    **options: Any,
) -> None:
    """Say why a picture gets its answer, or why it gets none, and draw it."""
    from limner.results.words import in_words

    if output:
        check_output(output, "picture", [file, options["model"], data])
    is_served = bool(options["target"])
    reading = {"label_column": label_column, "image_folder": image_folder}
    dataset = read_training_part(data, is_served, **reading) if data else None
    try:
        explanation = open_classifier(**options).explain(file)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{file}: {error}") from None
    if output:
        from limner.drawing.explanation import draw_explanation

        if dataset:
            explanation = _with_pictures(explanation, options["model"], dataset)
        draw_explanation(explanation, file, output, is_served)
    click.echo(json.dumps(_numbers(explanation)) if as_json else printable(in_words(explanation)))


def _with_pictures(explanation: "Explanation", model: str | None, data: "Dataset") -> "Explanation":
    from limner.model.file import BUNDLED, ModelFile
    from limner_exporter.provenance import find_pictures

    return explanation.with_pictures(find_pictures(ModelFile.read(model or BUNDLED[0]), data))


def _numbers(explanation: "Explanation") -> dict[str, Any]:
    def figures(match: "PrototypeMatch") -> dict[str, Any]:
        return {name: value for name, value in match._asdict().items() if name != "picture"}

    prediction = explanation.prediction
    return dataclasses.asdict(prediction) | {
        "top": [entry._asdict() for entry in prediction.top],
        "runner_up": explanation.runner_up,
        "margin": explanation.margin,
        "evidence": explanation.evidence.sum(axis=0).tolist(),
        "reasons": [reason._asdict() for reason in explanation.reasons()],
        "look_alikes": list(map(figures, explanation.look_alikes)),
        "deciders": list(map(figures, explanation.deciders)),
    }
