"""Plain text for the terminal."""

import logging
from collections.abc import Sequence

import click


def printable(text: str) -> str:
    """Escapes control characters, so that a label or a file name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def echo_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


class _ProgressHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(record.getMessage()), err=True)


def show_progress() -> None:
    log = logging.getLogger("limner_exporter")
    log.setLevel(logging.INFO)
    log.addHandler(_ProgressHandler())
