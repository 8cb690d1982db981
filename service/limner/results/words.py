"""An explanation in a sentence or two."""

import math

import numpy as np

from limner.results.explanation import Explanation
from limner.results.prediction import Outcome


def percent(share: float | None, digits: int = 1, *, up: bool = False) -> str:
    """Rounded down, or `up` for a share of errors, so that it never flatters. None is a dash."""
    if share is None:
        return "–"
    steps = round(share * 10 ** (digits + 2), 6)  # 0.29 x 100 is a little under 29
    return f"{(math.ceil if up else math.floor)(steps) / 10**digits:.{digits}f}%"


def headline(explanation: Explanation) -> str:
    prediction = explanation.prediction
    if prediction.outcome == Outcome.UNSURE:
        return f"Unsure: {prediction.best_guess} or {explanation.runner_up}"
    return prediction.label or "Unfamiliar"


def in_words(explanation: Explanation) -> str:
    prediction, runner_up = explanation.prediction, explanation.runner_up
    winner, confidence = prediction.best_guess, prediction.confidence
    if prediction.outcome == Outcome.UNFAMILIAR:
        return f"No answer: this is unlike the training images. The best guess would be {winner}."
    if prediction.outcome == Outcome.UNSURE:
        verdict = f"Too close to call: {winner} ({confidence:.1%}) only just leads {runner_up}."
    else:
        verdict = f"{winner} ({confidence:.1%}), ahead of {runner_up}."
    by_cell = explanation.evidence.sum(axis=0)
    row, column = np.unravel_index(by_cell.argmax(), by_cell.shape)
    strongest = explanation.reasons(1)[0].name
    return (
        f"{verdict} The most evidence lies in row {row + 1}, column {column + 1}, "
        f"and the most telling feature is “{strongest}”."
    )
