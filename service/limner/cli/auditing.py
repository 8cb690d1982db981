"""`limner audit`."""

import json
from typing import TYPE_CHECKING, Any

import click

from limner.cli.options import data_options, feature_options
from limner.cli.output import echo_table, printable, show_progress
from limner.outputs import check_output, write_output

if TYPE_CHECKING:
    from limner_exporter.assessing.audit import Audit

_MOST_LINES = 10  # of each kind of finding
_MOST_FILES = 3  # on a line


@click.command()
@click.argument("data")
@data_options
@feature_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--report", metavar="FILE.html", help="Write a page of the pictures and their paths.")
def audit(data: str, as_json: bool, report: str | None, **options: Any) -> None:
    """Find duplicates, overlap between train and test, and likely wrong labels.

    DATA is as for `limner export`. In a folder with no labels, such as that of
    `limner serve --keep-declined`, the look-alikes are grouped instead. No file is changed.
    """
    path = report and check_output(report, "page", inputs=[data, options["features"]])
    show_progress()
    from limner_exporter.assessing.audit import audit
    from limner_exporter.assessing.audit.report import audit_page

    found = audit(data, **options)
    if path:
        write_output(path, audit_page(found, data))
    if as_json:
        click.echo(json.dumps(found.figures()))
    else:
        _echo_findings(found)
        click.echo(printable(f"Wrote {path}." if path else "--report FILE.html shows them all."))


def _echo_findings(found: "Audit") -> None:
    collection = found.collection
    names, label = collection.names, collection.label

    def files(rows: list[int]) -> list[str]:
        more = len(rows) - _MOST_FILES
        listed = ", ".join(names[row] for row in rows[:_MOST_FILES])
        return [listed + f" and {more:,} more" * (more > 0)]

    click.echo(f"Images: {len(names):,}")
    _echo_section("Unreadable files", [[names[row]] for row in found.unreadable])
    _echo_section("Sets of duplicates", list(map(files, found.duplicates)))
    if collection.training < len(names):
        pairs = [[names[test], f"is {names[train]}"] for test, train in found.overlap]
        _echo_section("Test images that are also in the training part", pairs)
    if not collection.is_labelled:
        _echo_section("Groups of look-alikes", list(map(files, found.look_alikes)))
        return
    _echo_section("Pictures under two labels", list(map(files, found.conflicts)))
    suspects = [[names[row], f"{label(row)}, likely {likely}"] for row, likely in found.suspects]
    _echo_section("Likely wrong labels", suspects)
    if found.caution:
        click.echo(found.caution)


def _echo_section(title: str, lines: list[list[str]]) -> None:
    cut = f" (the first {_MOST_LINES} follow)" * (len(lines) > _MOST_LINES)
    click.echo(f"{title}: {len(lines):,}{cut}")
    if lines:
        echo_table([["", *line] for line in lines[:_MOST_LINES]])
