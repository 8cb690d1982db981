"""`limner export` and `limner evaluate`."""

import json
import re
import time
from pathlib import Path
from typing import Any

import click

from limner.cli.inspecting import card_rows
from limner.cli.options import threshold_options
from limner.cli.output import echo_table, printable, show_progress

_MOST_CLASSES_IN_A_MATRIX = 20


def _size(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([0-9]+)(?:x([0-9]+))?", text)):
        raise click.BadParameter("write it as 32, or as 32x64.")
    return int(match[1]), int(match[2] or match[1])


@click.command()
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="FILE", help="The .onnx file to write.")
@click.option(
    "--preset", type=click.Choice(["classic", "balanced", "accurate"]), default="balanced"
)
@click.option(
    "--vote",
    type=click.Choice(["nearest", "weighted"]),
    help="By default weighted; for classic, nearest.",
)
@click.option("--limit", type=int, help="Use only this many training images.")
@click.option("--seed", type=int, default=0)
@click.option("--mirror", is_flag=True, help="A mirror image has the same class. Not for letters.")
@click.option("--smooth", type=float, metavar="SIGMA", help="Fold a Gaussian into the detectors.")
@click.option("--size", callback=_size, metavar="N|HxW", help="Of the model's input, in pixels.")
@click.option("--cell", type=int, help="A cell's side, in pixels.")
@click.option("--colour/--grey", "--color/--gray", "colour", default=None)
@click.option(
    "--framing", type=click.Choice(["object", "scene"]), help="Crop to an object, or only resize."
)
@click.option("--prototypes", type=int, help="About how many, over all classes.")
@click.option(
    "--regularisation",
    "--regularization",
    "regularisation",
    type=float,
    help="Of the weighted vote.",
)
@click.option(
    "--pictures/--no-pictures", default=True, help="Store a training image for each prototype."
)
def export(data: str, output: str, **options: Any) -> None:
    """Build a model from labelled images.

    DATA is fashion-mnist, a folder of class folders or of IDX files, an .npz, or a CSV of paths and
    labels. Unless given, size, cell, colour, framing, smoothing, prototypes and regularisation are
    chosen on held-out training images.
    """
    started = time.monotonic()
    show_progress()
    from limner_exporter import export

    card = export(data, output=output, **options)
    echo_table(card_rows(card))
    megabytes, seconds = Path(output).stat().st_size / 1e6, time.monotonic() - started
    click.echo(printable(f"Wrote {output} ({megabytes:.1f} MB) in {seconds:.0f} s."))


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False),
    metavar="FILE.html",
    help="Write a page with plots and the worst mistakes.",
)
@threshold_options
def evaluate(model: str, data: str, as_json: bool, report: str | None, **thresholds: Any) -> None:
    """Measure a model on the test part of DATA, or on all of it if it has no parts."""
    show_progress()
    from limner.model import Model
    from limner_exporter.evaluation import evaluate

    evaluation = evaluate(Model.load(model, **thresholds), data)
    if report:
        from limner_exporter.report import write_report

        write_report(evaluation, Path(report))
    figures = evaluation.figures()
    if as_json:
        click.echo(json.dumps(figures))
    else:
        _echo_figures(figures)


def _echo_figures(figures: dict[str, Any]) -> None:
    shares = "accuracy", "coverage", "accuracy_when_answered", "calibration_error"
    headline = [(name.replace("_", " "), f"{figures[name]:.2%}") for name in shares]
    echo_table([("images", str(figures["images"])), *headline])
    click.echo()
    columns = "recall", "precision", "coverage"
    has_matrix = len(figures["classes"]) <= _MOST_CLASSES_IN_A_MATRIX
    guesses = [f"as {index}" for index in range(len(figures["classes"])) if has_matrix]
    rows = [
        [
            str(index),
            of["label"],
            str(of["images"]),
            *(f"{of[c]:.1%}" for c in columns),
            *map(str, counts * has_matrix),
        ]
        for index, (of, counts) in enumerate(
            zip(figures["classes"], figures["confusion"], strict=True)
        )
    ]
    echo_table([["", "class", "images", *columns, *guesses], *rows])
