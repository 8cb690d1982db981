"""A folder of class folders, perhaps inside train and test parts."""

from pathlib import Path

from limner.images.listing import files_under, visible_entries
from limner_exporter.datasets.dataset import (
    Dataset,
    MissingPartError,
    Part,
    UnlabelledError,
    names_of_part,
)
from limner_exporter.progress import log


def read_class_folders(folder: Path, part: Part) -> Dataset:
    folder = _part_folder(folder, part)
    paths: list[Path] = []
    labels: list[str] = []
    for entry in visible_entries(folder):
        if not entry.is_dir():
            log.warning("Skipped %s: it is in no class folder", entry.path)
        elif files := files_under(Path(entry.path)):
            paths += files
            labels += [entry.name] * len(files)
        else:
            log.warning("Skipped the class %s: its folder is empty", entry.name)
    if not paths:
        raise UnlabelledError(
            f"{folder} has no class folders with files; lay it out as CLASS/picture.jpg"
        )
    return Dataset.from_labels(paths, labels)


def _part_folder(folder: Path, part: Part) -> Path:
    """The folder that holds the class folders."""
    # Only a folder of folders can be a part: a "train" that holds pictures is a class.
    inner = _subfolders(folder)
    nested = [name for name in inner if _holds_folders(folder / name)]
    train, test = names_of_part(nested, "train"), names_of_part(inner, "test")
    if train and (test or len(inner) == 1):
        if part == "test" and not test:
            raise MissingPartError(
                f"{folder} has no test part; name {folder / train[0]} to use that"
            )
        return _part_folder(folder / (train if part == "train" else test)[0], part)
    if len(inner) == len(nested) == 1:  # the wrapper that unpacking an archive leaves
        return _part_folder(folder / inner[0], part)
    return folder


def _holds_folders(folder: Path) -> bool:
    kinds = [entry.is_dir() for entry in visible_entries(folder)]
    return sum(kinds) > 1 or (any(kinds) and len(kinds) <= 3)  # or one, and a README or two


def _subfolders(folder: Path) -> list[str]:
    return [entry.name for entry in visible_entries(folder) if entry.is_dir()]
