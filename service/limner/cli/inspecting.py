"""`limner inspect`."""

from typing import TYPE_CHECKING

import click

from limner.cli.output import echo_table
from limner.errors import InvalidInputError

if TYPE_CHECKING:
    from limner.model.card import ModelCard

_MOST_LABELS = 12


@click.command()
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print the whole card as JSON.")
@click.option(
    "-o",
    "--gallery",
    type=click.Path(dir_okay=False),
    metavar="PICTURE.png",
    help="Draw each class's prototypes.",
)
def inspect(model: str, as_json: bool, gallery: str | None) -> None:
    """Print a model's card."""
    from limner.model.file import ModelFile

    file = ModelFile.read(model)
    if gallery:
        from limner.drawing.gallery import draw_gallery
        from limner.model.explaining import prototype_pictures

        if (pictures := prototype_pictures(file)) is None:
            raise InvalidInputError(f"{model} has no pictures; export it without --no-pictures")
        draw_gallery(file, pictures, gallery)
    if as_json:
        click.echo(file.card.to_json())
    else:
        detectors = ("detectors", ", ".join(file.card.detectors))
        echo_table(
            [("model", f"{file.name}, version {file.version}"), *card_rows(file.card), detectors]
        )


def card_rows(card: "ModelCard") -> list[tuple[str, str]]:
    framing, recipe, labels, limits = card.framing, card.recipe, card.labels, card.thresholds
    shown = ", ".join(labels[:_MOST_LABELS]) + ", ..." * (len(labels) > _MOST_LABELS)
    subject = (
        "a scene" if framing.mode == "scene" else f"an object on a {framing.background} background"
    )
    tones = "colour" if framing.colour else "grey"
    mirrored = ", mirrored" if recipe["mirror"] else ""
    smoothed = f", smoothed by {recipe['smooth']:g}" if recipe["smooth"] else ""
    regularised = f", regularisation {value:g}" if (value := recipe["regularisation"]) else ""
    unsure = f"confidence under {limits.min_confidence:g}"
    return [
        ("classes", f"{len(labels)}: {shown}"),
        ("recipe", f"{recipe['preset']}, from {recipe['training_images']} images{mirrored}"),
        ("framing", f"{subject}; {framing.height} x {framing.width}, {tones}"),
        ("features", f"{len(card.detectors)} detectors, {recipe['cell']}-pixel cells{smoothed}"),
        ("head", f"{sum(card.prototypes)} prototypes, {recipe['vote']} vote{regularised}"),
        ("declines", f"{unsure}, strangeness over {limits.max_strangeness:g}"),
        ("held out", _quality(card.held_out)),
    ]


def _quality(held_out: dict[str, float]) -> str:
    if not held_out["images"]:
        return "none, as no class has a second image; confidence is not calibrated"
    return (
        "{accuracy:.1%} right of {images} images; answers {coverage:.1%}, "
        "and {accuracy_when_answered:.1%} of those are right"
    ).format(**held_out)
