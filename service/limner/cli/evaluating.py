"""`limner evaluate`."""

import json
from typing import Any

import click

from limner.cli.options import data_options, threshold_options
from limner.cli.output import echo_table, printable, show_progress
from limner.outputs import check_output

_CLASSES_SHOWN, _FILES_SHOWN = 20, 5


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("--against", metavar="OLD_MODEL", help="Compare with it on the same images.")
@click.option(
    "--data",
    "training_data",
    metavar="TRAINING_DATA",
    help="Also leave out near-copies of these training images.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--report", metavar="FILE.html", help="Write a page with plots and every mistake.")
@threshold_options
@data_options
def evaluate(
    model: str,
    data: str,
    against: str | None,
    as_json: bool,
    report: str | None,
    min_confidence: float | None,
    max_strangeness: float | None,
    **options: Any,
) -> None:
    """Measure a model on the test part of DATA, or on all of it if it has no parts.

    The model's own training images are left out.
    """
    if report:
        check_output(report, "page", [model, data, against, options["training_data"]])
    show_progress()
    from limner.model.running import Model
    from limner_exporter.assessing.evaluation import evaluate

    new = Model.load(model, min_confidence=min_confidence, max_strangeness=max_strangeness)
    evaluation = evaluate(new, data, against=Model.load(against) if against else None, **options)
    if report:
        from limner_exporter.assessing.report import write_report

        write_report(evaluation, report)
    figures = evaluation.figures()
    if as_json:
        click.echo(json.dumps(figures))
    else:
        _echo_figures(figures)


def _echo_figures(figures: dict[str, Any]) -> None:
    from limner_exporter.assessing import wording

    for sentence in [wording.subject(figures), *wording.notices(figures)]:
        click.echo(printable(sentence))
    _echo_section("", [list(row) for row in wording.headlines(figures, 2).items()])
    if not figures["images"]:
        return
    _echo_section(wording.in_force(figures), wording.target_rows(figures))
    click.echo(wording.PROMISE)
    headings, *classes = wording.class_rows(figures)
    _echo_section(
        _title("classes", "weakest", classes, _CLASSES_SHOWN), [headings, *classes[:_CLASSES_SHOWN]]
    )
    if figures["lacking_classes"]:
        _echo_section("", wording.lacking_rows(figures))
    if len(classes) <= wording.MOST_CLASSES_IN_A_MATRIX:
        _echo_confusion(wording.confusion_rows(figures), len(classes))
    _echo_files("mistakes", "surest", figures["mistakes"])
    if against := figures["against"]:
        _echo_section(wording.comparison(against), wording.comparison_rows(against))
        _echo_files("broken", "first", against["broken"])
        _echo_files("fixed", "first", against["fixed"])


def _echo_confusion(rows: list[tuple[str, list[int]]], known: int) -> None:
    numbered = [
        [str(number) * (number <= known), label, *map(str, counts)]
        for number, (label, counts) in enumerate(rows, 1)
    ]
    _echo_section("", [["", "class", *(f"as {n}" for n in range(1, known + 1))], *numbered])


def _echo_files(kind: str, order: str, entries: list[dict[str, Any]]) -> None:
    if entries:
        columns = [c for c in ("file", "label", "old_best_guess", "best_guess") if c in entries[0]]
        rows = [[entry[column] for column in columns] for entry in entries[:_FILES_SHOWN]]
        headings = [column.replace("_", " ") for column in columns]
        _echo_section(_title(kind, order, entries, _FILES_SHOWN), [headings, *rows])


def _title(kind: str, order: str, entries: list[Any], shown: int) -> str:
    if len(entries) <= shown:
        return f"{kind.capitalize()}:"
    return f"The {order} {shown} of {len(entries):,} {kind}; --report and --json have them all:"


def _echo_section(title: str, rows: list[list[str]]) -> None:
    click.echo(f"\n{printable(title)}" if title else "")
    echo_table(rows)
