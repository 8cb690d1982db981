"""One self-contained page on an evaluation."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from PIL import Image

from limner.drawing.style import AGAINST, FAINT, FOR, INK, short, styled_figure
from limner.results.prediction import Outcome
from limner_exporter.assessing.evaluation import Evaluation
from limner_exporter.assessing.quality import reliability
from limner_exporter.atomic import write_atomically

_MISTAKES = 40
_MOST_NAMED_CLASSES = 30


def write_report(evaluation: Evaluation, path: Path) -> None:
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True).render(
        figures=evaluation.figures(),
        plots={
            "Confusion": _plot(_draw_confusion, evaluation),
            "Calibration": _plot(_draw_calibration, evaluation),
            "Accuracy against coverage": _plot(_draw_trade_off, evaluation),
        },
        mistakes=_worst_mistakes(evaluation),
    )
    write_atomically(path, page.encode(errors="backslashreplace"))


def _worst_mistakes(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Answered before declined, and the most confident first."""
    verdicts, dataset = evaluation.verdicts, evaluation.dataset
    order = np.lexsort((-verdicts.confidence, ~evaluation.is_answered))
    mistakes = []
    for index in order[~evaluation.is_right[order]][:_MISTAKES]:
        picture, row = io.BytesIO(), evaluation.rows[index]
        Image.fromarray(evaluation.framed[index]).save(picture, "PNG")
        mistakes.append(
            {
                "picture": _data_url(picture),
                "name": dataset.image_name(row),
                "truth": dataset.labels[dataset.classes[row]],
                "guess": evaluation.model.labels[verdicts.best_guess[index]],
                "confidence": verdicts.confidence[index],
                "outcome": str(Outcome(verdicts.outcome[index])),
            }
        )
    return mistakes


def _plot(draw: Callable[[Axes, Evaluation], None], evaluation: Evaluation) -> str:
    picture = io.BytesIO()
    with styled_figure(4.6, 4.2, picture, layout="constrained") as figure:
        draw(figure.add_subplot(), evaluation)
    return _data_url(picture)


def _draw_confusion(axes: Axes, evaluation: Evaluation) -> None:
    counts, labels = evaluation.confusion(), evaluation.model.labels
    shades = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(min=1))
    axes.imshow(shades, cmap="GnBu", vmin=0, vmax=1)
    axes.set(xlabel="best guess", ylabel="true class")
    if len(labels) <= _MOST_NAMED_CLASSES:
        names, size = [short(label, 14) for label in labels], min(8, 150 / len(labels))
        axes.set_xticks(range(len(labels)), names, rotation=45, ha="right", size=size)
        axes.set_yticks(range(len(labels)), names, size=size)
        for row, column in np.argwhere(counts):
            colour = "white" if shades[row, column] > 0.7 else INK
            axes.text(
                column,
                row,
                counts[row, column],
                ha="center",
                va="center",
                size=size * 0.8,
                color=colour,
            )


def _draw_calibration(axes: Axes, evaluation: Evaluation) -> None:
    counts, confidences, accuracies = reliability(
        evaluation.is_right, evaluation.verdicts.confidence
    )
    axes.plot([0, 1], [0, 1], color=FAINT)
    axes.scatter(
        confidences,
        accuracies,
        12 + 250 * counts / counts.max(),
        color=FOR,
        zorder=2,
        clip_on=False,
    )
    axes.set(
        xlabel="confidence (a larger dot has more images)",
        ylabel="share right",
        xlim=(0, 1),
        ylim=(0, 1),
    )


def _draw_trade_off(axes: Axes, evaluation: Evaluation) -> None:
    verdicts, total = evaluation.verdicts, len(evaluation.rows)
    order = np.argsort(-verdicts.confidence)
    is_right = evaluation.is_right[order[verdicts.outcome[order] != Outcome.UNFAMILIAR]]
    answered = np.arange(1, len(is_right) + 1)
    accuracy = is_right.cumsum() / answered
    axes.plot(answered / total, accuracy, color=FOR, label="as --min-confidence falls")
    if count := evaluation.is_answered.sum():
        axes.plot(count / total, accuracy[count - 1], "o", color=AGAINST, label="this threshold")
    axes.set(xlabel="coverage", ylabel="accuracy when answered", xlim=(0, 1))
    axes.legend(loc="lower left")


def _data_url(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
