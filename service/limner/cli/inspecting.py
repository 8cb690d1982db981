"""`limner inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from limner.cli.describing import card_rows
from limner.cli.explaining import read_training_part, training_data_options
from limner.cli.output import echo_table, printable
from limner.errors import InvalidInputError
from limner.outputs import check_output

if TYPE_CHECKING:
    from limner.model.file import ModelFile


@click.command()
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print the whole card as JSON.")
@click.option("-o", "--gallery", metavar="PICTURE.png", help="Draw each class's prototypes.")
@training_data_options
@click.option(
    "--used",
    type=click.Path(exists=True, path_type=Path),
    metavar="FILE_OR_FOLDER",
    help="Say of each picture whether the model was built from it.",
)
def inspect(
    model: str, as_json: bool, gallery: str | None, used: Path | None, **training_data: Any
) -> None:
    """Print a model's card."""
    from limner.model.file import ModelFile

    if gallery:
        check_output(gallery, "picture", [model, training_data["data"]])
    file = ModelFile.read(model)
    if gallery:
        _draw(file, gallery, **training_data)
    if used:
        _echo_uses(file, used)
    elif as_json:
        click.echo(file.card.to_json())
    else:
        detectors = ("detectors", ", ".join(file.card.detectors))
        echo_table(
            [("model", f"{file.name}, version {file.version}"), *card_rows(file.card), detectors]
        )


def _draw(file: "ModelFile", output: str, data: str | None, **reading: Any) -> None:
    from limner.drawing.gallery import draw_gallery
    from limner.model.pictures import StoredPictures

    if data:
        from limner_exporter.provenance import find_pictures

        draw_gallery(file, find_pictures(file, read_training_part(data, False, **reading)), output)
    elif pictures := StoredPictures(file):
        draw_gallery(file, pictures, output)
    else:
        raise InvalidInputError(
            f"{file.name} holds no pictures; add --data and the data that it was built from"
        )


def _echo_uses(file: "ModelFile", path: Path) -> None:
    from limner.errors import UnreadableImageError
    from limner.images.listing import files_under
    from limner.images.preparing import prepare_one
    from limner_exporter.provenance import TrainingImages

    if (training := TrainingImages.of(file)) is None:
        raise InvalidInputError(f"{file.name} has no record of its training images (format 1)")
    for picture in files_under(path) if path.is_dir() else [path]:
        try:
            (is_used,) = training.hold([picture], prepare_one(picture, file.card.framing)[None])
            verdict = "used" if is_used else "not used"
        except UnreadableImageError as error:
            verdict = f"unreadable: {error}"
        click.echo(printable(f"{picture}: {verdict}"))
