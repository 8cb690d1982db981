"""`limner classify`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from limner.cli.options import classifier_options, open_classifier
from limner.cli.output import printable
from limner.errors import InvalidInputError, UnreadableImageError

if TYPE_CHECKING:
    from limner.results.prediction import Prediction

_FILES_A_STEP = 1024  # results appear as they come


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path, metavar="FILE_OR_FOLDER...")
@classifier_options
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each file.")
def classify(paths: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Classify pictures, a line each. The status is 1 if any was unreadable."""
    from limner.images.listing import files_under

    files = [file for path in paths for file in (files_under(path) if path.is_dir() else [path])]
    if not files:
        raise InvalidInputError(f"there are no files in {', '.join(map(str, paths))}")
    classifier, failures = open_classifier(**options), []
    line = _json_line if as_json else _text_line
    for start in range(0, len(files), _FILES_A_STEP):
        step = files[start : start + _FILES_A_STEP]
        results = list(zip(step, classifier.classify_batch(step), strict=True))
        click.echo("\n".join(line(*result) for result in results))
        failures += [
            f"{file}: {prediction.error}" for file, prediction in results if prediction.error
        ]
    if failures:
        raise UnreadableImageError(
            f"{len(failures)} of {len(files)} unreadable; the first is {failures[0]}"
        )


def _json_line(file: Path, prediction: "Prediction") -> str:
    fields = {
        "file": str(file),
        "label": prediction.label,
        "best_guess": prediction.best_guess,
        "confidence": round(prediction.confidence, 6),
        "outcome": str(prediction.outcome),
        "error": prediction.error,
    }
    return json.dumps(fields)


def _text_line(file: Path, prediction: "Prediction") -> str:
    if prediction.label:
        verdict = f"{prediction.label} ({prediction.confidence:.1%})"
    elif prediction.error:
        verdict = f"unreadable: {prediction.error}"
    else:
        verdict = f"{prediction.outcome} (best guess: {prediction.best_guess})"
    return printable(f"{file}: {verdict}")
