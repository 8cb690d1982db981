"""`limner playground`."""

import contextlib
import signal
from typing import TYPE_CHECKING, Any

import click

from limner.cli.explaining import read_training_part, training_data_options
from limner.cli.options import classifier_options, connect

if TYPE_CHECKING:
    from limner.playground.album import Album


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8080)
@classifier_options
@training_data_options
def playground(
    port: int,
    model: str | None,
    data: str | None,
    label_column: str | None,
    image_folder: str | None,
    **server: Any,
) -> None:
    """Serve a page on which to draw or open a photo, and watch a model decide."""
    from limner.playground.own_server import own_server
    from limner.playground.web import Playground

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        is_served = bool(server["target"])
        album = _album(model, is_served, data, label_column=label_column, image_folder=image_folder)
        if not is_served:
            server["target"], model = stack.enter_context(own_server(model)), None
        client = stack.enter_context(connect(**server))
        Playground(client, model, album, is_served).serve(
            port, lambda address: click.echo(f"The playground is at {address} (Ctrl-C stops it).")
        )


def _album(model: str | None, is_served: bool, data: str | None, **reading: Any) -> "Album":
    """The pictures of the user's own model: those in `data`, or else those in its file."""
    import numpy as np

    from limner.model.file import BUNDLED, ModelFile
    from limner.model.pictures import StoredPictures
    from limner.playground.album import Album

    if not data and (is_served or model in (None, *BUNDLED)):
        return Album()
    dataset = read_training_part(data, is_served, **reading) if data else None
    file = ModelFile.read(model or BUNDLED[0])
    if dataset:
        from limner_exporter.provenance import find_pictures

        classes, rows = np.unique(dataset.classes, return_index=True)
        examples = {
            dataset.labels[c]: dataset.images[r] for c, r in zip(classes, rows, strict=True)
        }
        return Album(file.name, file.version, find_pictures(file, dataset), examples)
    pictures, firsts = StoredPictures(file), np.cumsum([0, *file.card.prototypes]).tolist()
    stored = zip(file.card.labels, firsts, strict=False) if pictures else ()
    return Album(file.name, examples={label: pictures[first] for label, first in stored})
