"""An evaluation's figures as the sentences and tables that the terminal and the page both show."""

from typing import Any

from limner.results.words import percent
from limner_exporter.assessing.evaluation import HEADLINES

Figures = dict[str, Any]
Table = list[list[str]]  # the first row holds the headings

PROMISE = (
    "A promised setting meets its target with 95% confidence, on images like these. "
    "Any other met it here, perhaps by luck."
)
MOST_CLASSES_IN_A_MATRIX = 20
_GUESSES_NAMED = 3


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def subject(figures: Figures) -> str:
    part = f"the part “{figures['part']}” of" if figures["part"] else "all of"
    is_clean = figures["left_out"]["near_copies"] == 0 and figures["images"]
    return (
        f"{figures['model']}, version {figures['model_version']}, on {part} {figures['data']}: "
        f"{count(figures['images'], 'image')} measured."
        f"{' None is a near-copy of a training image.' if is_clean else ''}"
    )


def notices(figures: Figures) -> list[str]:
    """What the figures leave out, and what they count as wrong."""
    trained, copies = (figures["left_out"][name] for name in ("training_images", "near_copies"))
    unreadable, lacking = len(figures["unreadable"]), figures["lacking_classes"]
    lacked = sum(row["images"] for row in lacking)
    sentences = {
        f"Left out: {count(trained or 0, 'training image')} of this model.": trained,
        f"Left out as near-copies of training images: {count(copies or 0, 'image')}.": copies,
        "This model's file does not record its training images, so any that are in this data "
        "flatter it. To leave them out, give them with --data.": trained is None and copies is None,
        f"Counted as wrong: {count(unreadable, 'unreadable file')}.": unreadable,
        f"Counted as wrong: {count(lacked, 'image')} of classes that the model lacks.": lacked,
        _none_left(figures["held_out"]): not figures["images"],
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _none_left(held_out: Figures) -> str:
    if not held_out["images"]:
        return "No image is left to measure, and export could hold none out. Give new images."
    images = count(held_out["images"], "image")
    return f"No image is left to measure. These are the figures of {images} held out by export."


def headlines(figures: Figures, digits: int) -> dict[str, str]:
    """If nothing was measured, the held-out figures."""
    shown = figures if figures["images"] else figures["held_out"]
    return {
        name.replace("_", " "): percent(shown.get(name), digits, up=name.endswith("error"))
        for name in HEADLINES
    }


def in_force(figures: Figures) -> str:
    return (
        "In force: --min-confidence {min_confidence:g} and --max-strangeness {max_strangeness:g}."
    ).format(**figures["thresholds"])


def target_rows(figures: Figures) -> Table:
    def cells(setting: float, coverage: float, error: float | None) -> list[str]:
        return [f"{setting:.7g}", percent(coverage), percent(error, 2, up=True)]

    right, setting = figures["accuracy_when_answered"], figures["thresholds"]["min_confidence"]
    table = [
        ["target error", "--min-confidence", "answered", "wrong answers", "promised"],
        [
            "in force",
            *cells(setting, figures["coverage"], None if right is None else 1 - right),
            "",
        ],
    ]
    for row in figures["targets"]:
        setting, promise = row["min_confidence"], "yes" if row["is_promised"] else "no"
        met = ["–"] * 3 if setting is None else cells(setting, row["coverage"], row["error"])
        table.append([f"{100 * row['target_error']:g}%", *met, promise])
    return table


def class_rows(figures: Figures) -> Table:
    """The weakest first, and those with no images last."""
    classes = sorted(figures["classes"], key=lambda row: (not row["images"], row["recall"] or 0))
    shares = "recall", "precision", "coverage"
    return [["class", "images", *shares, "taken for"]] + [
        [row["label"], f"{row['images']:,}", *(percent(row[s]) for s in shares), _taken_for(row)]
        for row in classes
    ]


def lacking_rows(figures: Figures) -> Table:
    return [["class that the model lacks", "images", "wrongly answered", "taken for"]] + [
        [row["label"], f"{row['images']:,}", percent(row["coverage"], up=True), _taken_for(row)]
        for row in figures["lacking_classes"]
    ]


def _taken_for(row: Figures) -> str:
    named = [f"{label} ({images})" for label, images in row["taken_for"].items()]
    others = sum(list(row["taken_for"].values())[_GUESSES_NAMED:])
    return ", ".join(named[:_GUESSES_NAMED] + [f"others ({others})"] * bool(others))


def confusion_rows(figures: Figures) -> list[tuple[str, list[int]]]:
    """Each class's label and counts by best guess, with a row for each that the model lacks."""
    labels = [row["label"] for row in figures["classes"]]
    return list(zip(labels, figures["confusion"], strict=True)) + [
        (f"{row['label']} (not in the model)", [row["taken_for"].get(label, 0) for label in labels])
        for row in figures["lacking_classes"]
    ]


def comparison_rows(against: Figures) -> Table:
    return [["", "old", "new"]] + [
        [name.replace("_", " "), percent(old, 2), percent(against["new"][name], 2)]
        for name, old in against["old"].items()
    ]


def comparison(against: Figures) -> str:
    old = f"{against['model']}, version {against['model_version']}"
    if not against["images"]:
        return f"No image is left on which to compare it with {old}."
    verdict = (
        f"The {against['better']} model is better by more than chance"
        if against["better"]
        else "The difference could be chance"
    )
    left_out = {
        None: " The old model's file does not record its training images.",
        0: "",
    }.get(against["left_out"], f" Left out: {against['left_out']} that the old one was built from.")
    return (
        f"Against {old}, on {count(against['images'], 'image')}: {len(against['fixed']):,} fixed, "
        f"{len(against['broken']):,} broken. {verdict} (p = {against['p_value']:.2g}).{left_out}"
    )
