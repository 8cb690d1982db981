"""`limner classify`."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from limner.cli.options import classifier_options, open_classifier, threshold_options
from limner.cli.output import printable
from limner.errors import InvalidInputError, UnreadableImageError
from limner.spreadsheets import to_cell

if TYPE_CHECKING:
    from limner.client import Client
    from limner.model.running import Model
    from limner.results.prediction import Prediction

_FILES_A_STEP = 1024  # lines appear as they come

Result = tuple[Path, "Prediction"]


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path, metavar="FILE_OR_FOLDER...")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each file.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a table, which export can read.")
@click.option(
    "--top-k", type=click.IntRange(0), default=0, metavar="K", help="Show the K best classes."
)
@threshold_options
@classifier_options
def classify(
    paths: tuple[Path, ...], as_json: bool, as_csv: bool, top_k: int, **options: Any
) -> None:
    """Classify pictures, a line each. The status is 1 if any was unreadable."""
    from limner.images.listing import files_under

    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    files = [file for path in paths for file in (files_under(path) if path.is_dir() else [path])]
    if not files:
        raise InvalidInputError(f"there are no files in {', '.join(map(str, paths))}")
    line, table, failures = _json_line if as_json else _text_line, [], []
    for results in _steps(open_classifier(**options), files, top_k):
        if as_csv:
            table += results
        else:
            click.echo("\n".join(line(*result) for result in results))
        failures += [f"{file}: {of.error}" for file, of in results if of.error]
    if as_csv:
        click.echo(_csv_file(table), nl=False)
    if failures:
        raise UnreadableImageError(
            f"{len(failures)} of {len(files)} unreadable; the first is {failures[0]}"
        )


def _steps(classifier: "Client | Model", files: list[Path], top_k: int) -> Iterator[list[Result]]:
    for start in range(0, len(files), _FILES_A_STEP):
        step = files[start : start + _FILES_A_STEP]
        yield list(zip(step, classifier.classify_batch(step, top_k=top_k), strict=True))


def _fields(file: Path, prediction: "Prediction") -> dict[str, object]:
    return {
        "file": str(file),
        "label": prediction.label,
        "best_guess": prediction.best_guess,
        "confidence": round(prediction.confidence, 6),
        "outcome": str(prediction.outcome),
        "error": prediction.error,
        "strangeness": round(prediction.strangeness, 6),
        "sign": prediction.sign,
        "model_version": prediction.model_version,
    }


def _json_line(file: Path, prediction: "Prediction") -> str:
    top = [{"label": label, "probability": round(p, 6)} for label, p in prediction.top]
    return json.dumps(_fields(file, prediction) | ({"top": top} if top else {}))


def _text_line(file: Path, prediction: "Prediction") -> str:
    if prediction.label:
        verdict = f"{prediction.label} ({prediction.confidence:.1%})"
    elif prediction.error:
        verdict = f"unreadable: {prediction.error}"
    else:
        verdict = f"{prediction.outcome} (best guess: {prediction.best_guess})"
    top = ", ".join(f"{label} {probability:.1%}" for label, probability in prediction.top)
    return printable(f"{file}: {verdict}" + f"; {top}" * bool(top))


def _csv_file(results: Sequence[Result]) -> bytes:
    """Paths are absolute, so that the table can be saved anywhere."""
    here, rows = Path.cwd(), []
    for file, prediction in results:
        row = _fields(here / file, prediction)
        for rank, (label, probability) in enumerate(prediction.top, 1):
            row |= {f"top_{rank}": label, f"probability_{rank}": round(probability, 6)}
        rows.append({key: to_cell(of) if isinstance(of, str) else of for key, of in row.items()})
    table = io.StringIO()
    widest = max(rows, key=len)  # an unreadable file has no best classes
    writer = csv.DictWriter(table, list(widest))
    writer.writeheader()
    writer.writerows(rows)
    text = table.getvalue()  # without a byte order mark, Excel takes UTF-8 for a local code page
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")
