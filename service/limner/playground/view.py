"""An explanation as the JSON that the page draws. The page does no maths of its own."""

import base64
from typing import Any

import numpy as np

from limner.arrays import Pixels
from limner.drawing.outline import outline
from limner.results.explanation import Explanation, PrototypeMatch
from limner.results.words import headline, in_words

_CLASSES_SHOWN = 6


def view(explanation: Explanation) -> dict[str, Any]:
    by_cell = explanation.evidence.sum(axis=0)
    planes = explanation.detectors, explanation.map_pictures(), explanation.feature_pictures()
    return {
        "outcome": str(explanation.prediction.outcome),
        "headline": headline(explanation),
        "sentence": in_words(explanation),
        "winner": explanation.prediction.best_guess,
        "runnerUp": explanation.runner_up,
        "classes": [entry._asdict() for entry in explanation.prediction.top[:_CLASSES_SHOWN]],
        "framed": _picture(explanation.framed),
        "outline": _picture(outline(explanation.framed)),
        "evidence": _picture(
            (128 + 127 * by_cell / (np.abs(by_cell).max() + 1e-12)).astype(np.uint8)
        ),
        "detectors": [
            {"name": name, "map": _picture(responses), "cells": _picture(cells)}
            for name, responses, cells in zip(*planes, strict=True)
        ],
        "lookAlikes": list(map(_prototype, explanation.look_alikes)),
        "deciders": list(map(_prototype, explanation.deciders)),
    }


def _prototype(match: PrototypeMatch) -> dict[str, Any]:
    return match._asdict() | {"picture": None if match.picture is None else _picture(match.picture)}


def _picture(pixels: Pixels) -> dict[str, Any]:
    data = base64.b64encode(pixels.tobytes()).decode()
    return {"height": pixels.shape[0], "width": pixels.shape[1], "data": data}
