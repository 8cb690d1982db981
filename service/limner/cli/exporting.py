"""`limner export`."""

import re
import time
from pathlib import Path
from typing import Any

import click

from limner.cli.describing import advice, card_rows
from limner.cli.options import data_options, feature_options
from limner.cli.output import echo_table, printable, show_progress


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
@data_options
@feature_options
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
@click.option(
    "--mirror/--no-mirror", default=None, help="A mirror image has the same class. Not for letters."
)
@click.option("--rotate/--no-rotate", default=None, help="A turned image has the same class.")
@click.option(
    "--target-error",
    type=float,
    metavar="SHARE",
    help="Decline enough that at most this share of answers is wrong, such as 0.01.",
)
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
    "--pictures/--no-pictures", default=False, help="Store a training image for each prototype."
)
def export(data: str, output: str, **options: Any) -> None:
    """Build a model from labelled images.

    DATA is a folder of labelled pictures, a table of them, an .npz, IDX files or fashion-mnist.
    Unless given, size, cell, colour, framing, smoothing, turning, prototypes and regularisation
    are chosen on held-out training images.
    """
    started = time.monotonic()
    show_progress()
    from limner_exporter import export

    card = export(data, output=output, **options)
    echo_table(card_rows(card))
    for sentence in advice(card):
        click.echo(sentence)
    megabytes, seconds = Path(output).stat().st_size / 1e6, time.monotonic() - started
    click.echo(printable(f"Wrote {output} ({megabytes:.1f} MB) in {seconds:.0f} s."))
