"""A model's card in words, for `export` and `inspect`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from limner.model.card import ModelCard

_MOST_LABELS = 12
_MOST_WEAK_CLASSES = 3
_POOR_ACCURACY = 0.9
_POOR_ON_A_NEW_CLASS = 0.3  # the share of it that is answered

Row = tuple[str, str]


def card_rows(card: "ModelCard") -> list[Row]:
    return [*_built(card), *_measured(card)]


def advice(card: "ModelCard") -> Iterator[str]:
    """What is poor, and what to try."""
    figures, is_default = card.held_out, card.recipe["features"] == "detectors"
    networks = "for photographs, try --features mobilenet, or dinov2, which is slower and better"
    if figures.get("accuracy", 1) < _POOR_ACCURACY:
        cure = networks if is_default else "add images of the weakest classes"
        yield f"Held-out accuracy is poor: {cure}. `limner audit` looks for wrong labels."
    if figures.get("new_class_answered", 0) > _POOR_ON_A_NEW_CLASS:
        yield (
            "This model is poor at declining a class that it has never seen. If other kinds of "
            "picture can arrive, give it a class for them, or raise --min-confidence."
        )
    if (target := figures.get("target")) and not target["is_met"]:
        from limner_exporter.assessing.quality import fewest_for_target

        yield (
            f"An error of {target['error'] * 100:g}% is NOT promised: too few images were held out "
            f"and answered rightly. Showing it takes at least {fewest_for_target(target['error'])} "
            "distinct ones with no mistake. The thresholds are a best effort."
        )


def _built(card: "ModelCard") -> Iterator[Row]:
    framing, recipe, labels, limits = card.framing, card.recipe, card.labels, card.thresholds
    shown = ", ".join(labels[:_MOST_LABELS]) + ", ..." * (len(labels) > _MOST_LABELS)
    yield "classes", f"{len(labels)}: {shown}"
    groups = f" in {recipe['groups']} groups" if "groups" in recipe else ""
    copies = ", mirrored" * recipe["mirror"] + ", turned" * recipe["rotate"]
    yield "recipe", f"{recipe['preset']}, from {recipe['training_images']} images{groups}{copies}"
    subject = (
        "a scene" if framing.mode == "scene" else f"an object on a {framing.background} background"
    )
    tones = ("colour" if framing.colour else "grey") + f", {framing.bits}-bit" * (framing.bits != 8)
    yield "framing", f"{subject}; {framing.height} x {framing.width}, {tones}"
    features = recipe["features"].replace("detectors", f"{len(card.detectors)} detectors")
    smoothed = f", smoothed by {recipe['smooth']:g}" if recipe["smooth"] else ""
    yield "features", f"{features}, {recipe['cell']}-pixel cells{smoothed}"
    regularised = f", regularisation {value:g}" if (value := recipe["regularisation"]) else ""
    yield "head", f"{sum(card.prototypes)} prototypes, {recipe['vote']} vote{regularised}"
    unsure = f"confidence under {limits.min_confidence:g}"
    yield "declines", f"{unsure}, strangeness over {limits.max_strangeness:g}"


def _measured(card: "ModelCard") -> Iterator[Row]:
    from limner.results.words import percent

    figures = card.held_out
    if not figures["images"]:
        yield "held out", "none, as no class has a second distinct image; nothing is calibrated"
        return
    answers = f"answers {percent(figures['coverage'])}"
    right = f"{percent(figures['accuracy_when_answered'])} of those are right"
    accuracy = f"{percent(figures['accuracy'])} right of {figures['images']} images"
    yield "held out", f"{accuracy}; {answers}, and {right}"
    recalls = list(zip(figures.get("recall", []), card.labels, strict=False))
    weakest = sorted(pair for pair in recalls if pair[0] is not None and pair[0] < 1)
    if shown := weakest[:_MOST_WEAK_CLASSES]:
        yield "weakest", ", ".join(f"{label} ({percent(recall)} found)" for recall, label in shown)
    if unmeasured := [label for recall, label in recalls if recall is None]:
        names = ", ".join(unmeasured[:_MOST_LABELS])
        yield "unmeasured", f"{len(unmeasured)} classes with nothing held out: {names}"
    if "new_class_answered" in figures:
        answered = percent(figures["new_class_answered"], 0, up=True)
        yield "a new class", f"with a class left out, {answered} of its images were answered"
    elif "recall" in figures:
        yield "a new class", "not measured: that takes three classes"
    if target := figures.get("target"):
        promise = "met with 95% confidence" if target["is_met"] else "not promised"
        yield "target error", f"{target['error'] * 100:g}%, {promise}"
