"""Results in plain words, for the command line, the figure and the pages alike."""

import math

from limner.results.explanation import Explanation, PrototypeMatch
from limner.results.prediction import Outcome

_CLOSE_CALL = 0.5  # the runner-up's probability over the winner's, from which they are "close"
_DOUBTS = {
    "outside the principal axes": "it has shapes that no training picture has",
    "far along the principal axes": "it has familiar parts in an unfamiliar mix",
    "unusual detector totals": "its texture is unlike that of the training pictures",
    "far from every prototype": "no training picture is much like it",
    "no class fits": "it fits no class well, so it may be of a kind that the model has never seen",
    "bright border": "its border is brighter than those of the training pictures",
    "dark border": "its border is darker than those of the training pictures",
    "low contrast": "it is blank, or nearly so",
}
_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)


def percent(share: float | None, digits: int = 1, *, up: bool = False) -> str:
    """Rounded down, or `up` for a share of errors, so that it never flatters. None is a dash."""
    if share is None:
        return "–"
    steps = round(share * 10 ** (digits + 2), 6)  # 0.29 x 100 is a little under 29
    return f"{(math.ceil if up else math.floor)(steps) / 10**digits:.{digits}f}%"


def headline(explanation: Explanation) -> str:
    prediction = explanation.prediction
    return prediction.label or f"Best guess: {prediction.best_guess}"


def in_words(explanation: Explanation) -> str:
    return f"{_verdict(explanation)} {_evidence(explanation)}".rstrip()


def ranking(explanation: Explanation, count: int) -> tuple[str, list[tuple[str, float | None]]]:
    """A title, and the leading classes. Probabilities hold only for familiar pictures."""
    top = explanation.prediction.top[:count]
    if explanation.prediction.outcome == Outcome.UNFAMILIAR:
        return "The closest classes, in order", [(label, None) for label, _ in top]
    return "How likely each class is", list(top)


def shelves(explanation: Explanation) -> list[tuple[str, list[PrototypeMatch]]]:
    """The prototypes in titled groups; none at all if there are no pictures to show."""
    if all(match.picture is None for match in explanation.matches):
        return []
    winner, alike = explanation.prediction.best_guess, explanation.look_alikes
    groups = [
        ("Most like it, of the best guess", [m for m in alike if m.label == winner]),
        ("Most like it, of the runner-up", [m for m in alike if m.label != winner]),
        ("Did most to decide between the two", list(explanation.deciders)),
    ]
    return [(title, _distinct(matches)) for title, matches in groups if matches]


def _distinct(matches: list[PrototypeMatch]) -> list[PrototypeMatch]:
    """Several prototypes may have one picture."""
    by_picture = {m.prototype if m.picture is None else m.picture.tobytes(): m for m in matches}
    return list(by_picture.values())


def why_no_pictures(is_served: bool) -> str:
    if is_served:
        return (
            "The server keeps them private. It shows them only with --prototype-pictures, "
            "and only for a model that was exported with --pictures."
        )
    return (
        "The model file holds none, so that they stay private. "
        "To see them, add --data and the data that the model was built from."
    )


def _verdict(explanation: Explanation) -> str:
    prediction = explanation.prediction
    (winner, first), (runner_up, second), *_ = prediction.top
    if prediction.outcome == Outcome.ANSWERED:
        return f"{winner} ({first:.1%}), ahead of {runner_up}."
    if prediction.outcome == Outcome.UNFAMILIAR:
        doubt = _DOUBTS.get(prediction.sign, "it is unlike the training pictures")
        return f"The best guess is {winner}, but the model declines it as unfamiliar: {doubt}."
    if second >= _CLOSE_CALL * first:
        doubt = f"{runner_up} ({second:.1%}) is close behind"
    else:
        doubt = f"it needs more confidence to answer. Next comes {runner_up} ({second:.1%})"
    return f"The best guess is {winner} ({first:.1%}), but the model declines as unsure: {doubt}."


def _evidence(explanation: Explanation) -> str:
    if (spot := explanation.strongest()) is None:
        return ""
    _, rows, columns = explanation.evidence.shape
    place = _PLACES[int((spot.row + 0.5) * 3 / rows)][int((spot.column + 0.5) * 3 / columns)]
    where = f"What counts most for {explanation.prediction.best_guess} is towards the {place}"
    if not explanation.has_named_detectors:
        return f"{where}."
    return f"{where}, where the most telling detector is “{explanation.detectors[spot.detector]}”."
