"""`limner explain`."""

from pathlib import Path
from typing import Any

import click

from limner.cli.options import EXISTING_FILE, classifier_options, open_classifier
from limner.cli.output import printable
from limner.errors import InvalidInputError, UnreadableImageError


@click.command()
@click.argument("file", type=EXISTING_FILE)
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False), help="Draw the reasons in this picture."
)
@classifier_options
def explain(file: str, output: str | None, **options: Any) -> None:
    """Say why a picture gets its answer, and draw it."""
    from limner.results.words import in_words

    if output and Path(output).exists() and Path(output).samefile(file):
        raise InvalidInputError(f"{output} is the picture to explain; choose another output")
    try:
        explanation = open_classifier(**options).explain(file)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{file}: {error}") from None
    if output:
        from limner.drawing.explanation import draw_explanation

        draw_explanation(explanation, file, output)
    click.echo(printable(in_words(explanation)))
