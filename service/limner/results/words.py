"""An explanation in a sentence or two."""

import numpy as np

from limner.results.explanation import Explanation
from limner.results.prediction import Outcome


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
