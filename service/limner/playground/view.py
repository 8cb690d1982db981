"""An explanation as the JSON that the page shows. The page does no maths of its own."""

import base64
import io
from typing import Any

from PIL import Image

from limner.arrays import Pixels
from limner.drawing.colours import evidence_picture, heat_pictures
from limner.model.card import Thresholds
from limner.results.explanation import Explanation
from limner.results.words import headline, in_words, ranking, shelves, why_no_pictures

_CLASSES_SHOWN = 5
_REASONS_SHOWN = 3


def view(explanation: Explanation, thresholds: Thresholds, is_served: bool) -> dict[str, Any]:
    title, classes = ranking(explanation, _CLASSES_SHOWN)
    return {
        "outcome": str(explanation.prediction.outcome),
        "headline": headline(explanation),
        "sentence": in_words(explanation),
        "winner": explanation.prediction.best_guess,
        "runnerUp": explanation.runner_up,
        "ranking": title,
        "classes": [
            {"label": label, "share": None if share is None else f"{share:.1%}"}
            for label, share in classes
        ],
        "framed": data_url(explanation.framed),
        "evidence": data_url(evidence_picture(explanation)),
        "cell": _marked_cell(explanation),
        "detectors": _detectors(explanation) if explanation.has_named_detectors else [],
        "shelves": [
            {"title": name, "matches": [{"label": m.label, "src": data_url(m.picture)} for m in ms]}
            for name, ms in shelves(explanation)
        ],
        "whyNoPictures": "" if shelves(explanation) else why_no_pictures(is_served),
        "measures": _measures(explanation, thresholds),
        "votes": [
            [str(match.prototype), match.label, f"{match.kernel:.2f}", f"{match.vote:+.2f}"]
            for match in explanation.matches
        ],
    }


def png(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1, icc_profile=None)
    return encoded.getvalue()


def data_url(pixels: Pixels | None) -> str | None:
    if pixels is None:
        return None
    return "data:image/png;base64," + base64.b64encode(png(Image.fromarray(pixels))).decode()


def _marked_cell(explanation: Explanation) -> dict[str, float] | None:
    if (spot := explanation.strongest()) is None:
        return None
    _, rows, columns = explanation.evidence.shape
    corner = {"left": spot.column / columns, "top": spot.row / rows}
    return corner | {"width": 1 / columns, "height": 1 / rows}


def _detectors(explanation: Explanation) -> list[dict[str, Any]]:
    spot = explanation.strongest()
    maps, cells = heat_pictures(explanation.maps), heat_pictures(explanation.features)
    return [
        {
            "name": name,
            "map": data_url(maps[place]),
            "cells": data_url(cells[place]),
            "isCited": spot is not None and place == spot.detector,
        }
        for place, name in enumerate(explanation.detectors)
    ]


def _measures(explanation: Explanation, limits: Thresholds) -> list[tuple[str, str]]:
    prediction = explanation.prediction
    sign = f" ({prediction.sign})" if prediction.sign else ""
    unsure = f"unsure under {limits.min_confidence:g}"
    unfamiliar = f"unfamiliar over {limits.max_strangeness:g}"
    return [
        ("Confidence", f"{prediction.confidence:.4f}; {unsure}"),
        ("Strangeness", f"{prediction.strangeness:.2f}{sign}; {unfamiliar}"),
        ("Margin", f"{explanation.margin:.2f}, the best guess's score less the runner-up's"),
        *(
            (reason.name, f"adds {reason.evidence:.3f} to the margin")
            for reason in explanation.reasons(_REASONS_SHOWN)
        ),
        ("Model version", prediction.model_version),
    ]
