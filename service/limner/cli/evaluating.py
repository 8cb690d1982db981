"""`limner evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from limner.cli.options import threshold_options
from limner.cli.output import echo_table, show_progress

_MOST_CLASSES_IN_A_MATRIX = 20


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
    from limner.model.running import Model
    from limner_exporter.assessing.evaluation import evaluate

    evaluation = evaluate(Model.load(model, **thresholds), data)
    if report:
        from limner_exporter.assessing.report import write_report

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
