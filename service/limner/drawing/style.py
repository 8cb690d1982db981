"""The look that every figure shares."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from limner.arrays import Pixels
from limner.errors import InvalidInputError

INK, MUTED, FAINT, FOR, AGAINST = "#1d2430", "#667085", "#c9ced6", "#0f766e", "#c2410c"
EVIDENCE = LinearSegmentedColormap.from_list("evidence", [AGAINST, "white", FOR])

_FORMATS = (".png", ".jpg", ".jpeg", ".webp", ".svg", ".pdf")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a label with dollar signs is still text
    "text.color": INK,
    "font.size": 9,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "svg.hashsalt": "limner",
}


@contextmanager
def styled_figure(width: float, height: float, output: Any, **options: Any) -> Iterator[Figure]:
    """A figure of that many inches, saved to a path or a stream as the block ends."""
    if isinstance(output, str) and Path(output).suffix.lower() not in _FORMATS:
        raise InvalidInputError(
            f"cannot draw {output}; end its name with one of {' '.join(_FORMATS)}"
        )
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((width, height), dpi=130, **options)
        yield figure
        figure.savefig(output)


def show_picture(axes: Axes, pixels: Pixels, interpolation: str = "nearest") -> None:
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255, interpolation=interpolation)
    frame_only(axes)


def frame_only(axes: Axes) -> None:
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)


def short(label: str, most: int = 18) -> str:
    return label if len(label) <= most else label[: most - 1] + "…"
