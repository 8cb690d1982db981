"""What the evaluation's page and the audit's share: templates, and lists of pictures with paths."""

import base64
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from limner.errors import UnreadableImageError
from limner.images.framing import Framing
from limner.images.preparing import read_picture
from limner.images.sources import ImageSource
from limner.results.words import percent
from limner_exporter.threads import in_threads

_THUMBNAIL = Framing("scene", 96, 96, colour=True)
_MOST_THUMBNAILS = 1000  # in one list, at about 3 kB each; later tiles keep their text
_OPEN_GROUPS = 48  # the rest of a list is one click away

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"percent": percent, "thousands": "{:,}".format}


class Tile(NamedTuple):
    image: ImageSource
    path: str
    title: str = ""
    note: str = ""


def render_page(template: str, **values: object) -> bytes:
    """One self-contained page, from a file of templates/ that extends base.html."""
    return _TEMPLATES.get_template(template).render(values).encode(errors="backslashreplace")


def picture_list(groups: Sequence[Sequence[Tile]]) -> Markup:
    """A searchable list of every group, with its total. A group's tiles stay side by side."""
    tiles = itertools.islice(itertools.chain.from_iterable(groups), _MOST_THUMBNAILS)
    thumbnails = in_threads(_thumbnail, [tile.image for tile in tiles])
    pictured = [[(tile, next(thumbnails, "")) for tile in group] for group in groups]
    return Markup(
        _TEMPLATES.get_template("picture_list.html").render(
            first=pictured[:_OPEN_GROUPS],
            rest=pictured[_OPEN_GROUPS:],
            most_thumbnails=_MOST_THUMBNAILS,
            tiles=sum(map(len, groups)),
        )
    )


def _thumbnail(image: ImageSource) -> str:
    try:
        picture = read_picture(image, _THUMBNAIL)
    except UnreadableImageError:
        return ""
    picture.thumbnail((_THUMBNAIL.width, _THUMBNAIL.height))
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
