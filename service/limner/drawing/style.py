"""The look that every figure shares."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from limner.arrays import Pixels
from limner.drawing.colours import FAINT, INK, MUTED
from limner.outputs import FilePath, write_output

_FONT = "DejaVu Sans"  # comes with matplotlib
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a label with dollar signs is still text
    "text.color": INK,
    "font.family": _FONT,
    "font.size": 9,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "svg.fonttype": "none",  # real text, in the viewer's fonts
    "svg.hashsalt": "limner",
}


@contextmanager
def styled_figure(
    width: float, height: float, output: FilePath, **options: Any
) -> Iterator[Figure]:
    """A figure of that many inches, saved as the block ends."""
    kind, encoded = Path(output).suffix.lower().removeprefix("."), io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((width, height), dpi=130, **options)
        yield figure
        _make_legible(figure.findobj(Text), has_own_fonts=kind == "svg")
        figure.savefig(encoded, format=kind)
    write_output(output, encoded.getvalue())


def show_picture(axes: Axes, pixels: Pixels) -> None:
    """A small picture keeps its square pixels."""
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)


def wrapped(label: str, width: int, lines: int) -> str:
    """A label that will not fit loses its middle, as labels often share a start."""
    if len(label) > (most := width * lines):
        label = f"{label[: most // 2]}…{label[1 - most // 2 :]}"
    by_words = textwrap.wrap(label, width)
    by_letters = [label[start : start + width] for start in range(0, len(label), width)]
    return "\n".join(by_words if len(by_words) <= lines else by_letters)


def _make_legible(texts: list[Text], has_own_fonts: bool) -> None:
    """Borrows installed fonts for other scripts. What none has is escaped, never an empty box."""
    characters = set("".join(text.get_text() for text in texts)) - {"\n"}
    missing = {c for c in characters if c.isprintable() and not has_own_fonts}
    families = []
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != _FONT):
        if missing and font.style == "normal" and "Last Resort" not in font.name:
            with suppress(OSError, RuntimeError):  # removed since it was listed, or not scalable
                index = font_manager.get_font(font.fname).get_char_index
                if found := {c for c in missing if index(ord(c))}:
                    families.append(font.name)
                    missing -= found
    missing |= {c for c in characters if not c.isprintable()}
    escapes = {ord(c): c.encode("unicode_escape").decode() for c in missing}
    for text in texts:
        text.set(text=text.get_text().translate(escapes), fontfamily=[_FONT, *families])
