"""One self-contained page on an evaluation."""

import heapq
from typing import Any

import numpy as np
from markupsafe import Markup

from limner.arrays import Indices
from limner.outputs import FilePath, write_output
from limner.results.prediction import Outcome
from limner_exporter.assessing import wording
from limner_exporter.assessing.comparison import changes
from limner_exporter.assessing.evaluation import Evaluation
from limner_exporter.assessing.page import Tile, picture_list, render_page
from limner_exporter.assessing.quality import reliability

_WORST_PAIRS = 10
_CURVE_POINTS = 200


def write_report(evaluation: Evaluation, path: FilePath) -> None:
    figures, old = evaluation.figures(), evaluation.old
    lists = {"mistakes": _pictures(evaluation, evaluation.mistakes(), figures["mistakes"])}
    if old:
        changed = changes(evaluation.answers, old, evaluation.rows)
        for name, rows in zip(("fixed", "broken"), changed, strict=True):
            lists[name] = _pictures(evaluation, rows, figures["against"][name])
    page = render_page(
        "evaluation.html",
        figures=figures,
        wording=wording,
        lists=lists,
        pairs=_worst_pairs(figures),
        curve=_trade_off(evaluation),
        bins=_calibration(evaluation),
    )
    write_output(path, page)


def _pictures(evaluation: Evaluation, rows: Indices, entries: list[dict[str, Any]]) -> Markup:
    def note(entry: dict[str, Any]) -> str:
        verb = "guessed" if entry["best_guess"] == entry["label"] else "taken for"
        now = f"{verb} {entry['best_guess']} ({entry['confidence']:.1%}, {entry['outcome']})"
        return now + (f"; was {was}" if (was := entry.get("old_best_guess")) else "")

    images = evaluation.dataset.images
    return picture_list(
        [
            [Tile(images[row], entry["file"], entry["label"], note(entry))]
            for row, entry in zip(rows, entries, strict=True)
        ]
    )


def _worst_pairs(figures: dict[str, Any]) -> wording.Table:
    pairs = (
        (row["label"], guess, images, row["images"])
        for row in figures["classes"] + figures["lacking_classes"]
        for guess, images in row["taken_for"].items()
    )
    return [["class", "taken for", "images"]] + [
        [label, guess, f"{images:,} of {total:,}"]
        for label, guess, images, total in heapq.nlargest(_WORST_PAIRS, pairs, lambda p: p[2])
    ]


def _trade_off(evaluation: Evaluation) -> list[tuple[float, float]]:
    """Coverage of all the measured images, and accuracy when answered, as min_confidence falls."""
    answers, rows = evaluation.answers, evaluation.rows
    eligible = rows[answers.is_familiar[rows]]
    right = answers.is_right[eligible[np.argsort(-answers.confidence[eligible])]].cumsum()
    steps = np.linspace(len(right), 0, min(len(right), _CURVE_POINTS), endpoint=False, dtype=int)
    counts = np.union1d(steps, answers.has(Outcome.ANSWERED)[rows].sum()).tolist()
    return [(count / len(rows), float(right[count - 1] / count)) for count in counts if count]


def _calibration(evaluation: Evaluation) -> list[tuple[float, float, float]]:
    """The size, mean confidence and accuracy of each bin of the readable images."""
    answers = evaluation.answers
    rows = evaluation.rows[answers.best_guess[evaluation.rows] >= 0]
    return list(zip(*reliability(answers.is_right[rows], answers.confidence[rows]), strict=True))
