"""Tells a folder's layout: class folders, pictures and a table, or parts that are either."""

import re
from functools import partial
from pathlib import Path

from limner.images.listing import walk
from limner_exporter.datasets.cells import PICTURE_ENDING
from limner_exporter.datasets.class_folders import read_class_folders
from limner_exporter.datasets.columns import sort_alike
from limner_exporter.datasets.contents import Contents, may_be_picture, top_folder
from limner_exporter.datasets.dataset import Dataset, Part, UnlabelledError
from limner_exporter.datasets.parts import Offer, choose, role_of, words
from limner_exporter.datasets.tables import Table
from limner_exporter.errors import DataError

_LABELS = re.compile(r"label|metadata|annotation|classes|truth", re.I)  # in a table's name
_NO_CLASS = re.compile(r"(all )?(images?|imgs?|pictures|photos|files|data|unknown|classes|all)")
_ONLY_A_PART = re.compile(r"test|testing|val|validation|predict|unlabell?ed")
_MANY_CLASSES = 3  # beside so many other folders, "train" is a vehicle


def read_folder(root: Contents, part: Part) -> Dataset:
    if _are_parts(root):
        return _read_part(root, root.folders, part)
    files = [*(table.path for table in root.tables), *root.failures]
    if root.tables and len({role_of(file.stem) for file in files} - {None}) > 1:
        return _read_part(root, [], part)
    if table := _table_to_use(root):
        dataset = choose(table.offers(), part, table.path)
        return dataset if dataset.origin.part else dataset.noting(_unlisted(dataset, table))
    if len(root.folders) > 1:
        return _read_classes(root, part)
    if not any(folder.gives_labels for folder in root.folders):
        root.raise_any_fault()
    for folder in root.folders:  # the wrapper that an archive leaves, or else a single class
        if folder.gives_labels or (folder.folders and not any(map(may_be_picture, folder.files))):
            return read_folder(folder, part)
        folder.raise_any_fault()
        if not _NO_CLASS.fullmatch(words(folder.name)) and not _is_only_a_part(folder):
            return read_class_folders(root, [folder], part)
    raise UnlabelledError(
        f"{root.path} has no class folders with pictures, and no table of labels; "
        "lay it out as CLASS/picture.jpg, or add a CSV with the columns file and label"
    )


def _are_parts(root: Contents) -> bool:
    """A folder called "train" may also be a class, but then it has no labels of its own."""
    named = {folder: role for folder in root.folders if (role := role_of(folder.name))}
    others = [folder for folder in root.folders if folder not in named]
    if not named or not others:
        return bool(named)
    trains = [folder for folder, role in named.items() if role == "train"]
    if not trains:
        return len(others) == 1 and any(_is_only_a_part(f) and _is_divided(f) for f in named)
    labelled = [folder for folder in trains if folder.gives_labels]
    is_plain = {"train", "test"} <= {words(folder.name) for folder in named}
    if len(others) < _MANY_CLASSES or is_plain:
        return bool(labelled) or (bool(root.tables) and len(set(named.values())) > 1)
    classes = [[folder.name for folder in each.folders] for each in (*labelled[:1], *others)]
    return bool(labelled) and len(classes[0]) > 1 and classes[0] in classes[1:]


def _is_only_a_part(folder: Contents) -> bool:
    """Unlike "train" and "valid", these names are never classes."""
    return bool(_ONLY_A_PART.fullmatch(words(folder.name)))


def _is_divided(folder: Contents) -> bool:
    return bool(folder.folders or folder.tables)


def _read_classes(root: Contents, part: Part) -> Dataset:
    """A test part may lie among the training classes."""
    aside = [folder for folder in root.folders if _is_only_a_part(folder)]
    classes = [folder for folder in root.folders if folder not in aside]
    if len(classes) < 2 or "train" in (words(folder.name) for folder in classes):
        aside, classes = [], root.folders
    read = partial(read_class_folders, root, classes, part)
    if any(map(_is_divided, aside)):
        offers = [Offer(folder.name, partial(read_folder, folder, part)) for folder in aside]
        return choose([Offer("train", read), *offers], part, root.path)
    return read().noting(f"Left out {folder.path}: it has no labels" for folder in aside)


def _read_part(root: Contents, folders: list[Contents], part: Part) -> Dataset:
    """Of the offers for one part, tables come before folders, and short names before long."""
    offers, shared = [], []
    for table in _tables_of_parts(root, folders):
        if table.meanings.parts:
            offers += table.offers()
        elif role_of(table.path.stem):
            offers.append(Offer(table.path.name, table.read))
        else:
            shared.append(table)
    for folder in sorted(folders, key=lambda folder: len(folder.name)):
        offers += [Offer(folder.name, partial(_within, table, folder)) for table in shared]
        offers.append(Offer(folder.name, partial(read_folder, folder, part)))
    failed = [(file.name, error) for file, error in root.failures.items() if role_of(file.stem)]
    offers += [Offer(name, partial(_raise, error)) for name, error in failed]
    try:
        dataset = choose(offers, part, root.path)
    except UnlabelledError:
        root.raise_any_fault()
        raise
    used = {top_folder(image, root.path) for image in dataset.images}
    expected = ("test", "val") if part == "train" else ("train", "test", "val")
    return dataset.noting(
        f"Left out {folder.path}: it is not the {part} part"
        for folder in folders
        if folder.name not in used and role_of(folder.name) not in expected
    )


def _tables_of_parts(root: Contents, folders: list[Contents]) -> list[Table]:
    has_classes = any(folder.gives_labels for folder in folders if role_of(folder.name) == "train")
    sure = [table for table in root.tables if table.is_sure]
    if has_classes and all(map(_numbers_folders, sure)):
        return []  # the folders' names make the better labels
    return sorted(sure or root.tables, key=lambda table: len(table.path.name))


def _table_to_use(root: Contents) -> Table | None:
    tables = root.tables
    if len(root.folders) > 1:
        tables = [table for table in tables if _outranks(table, root)]
    elif tables and root.folders and root.folders[0].gives_labels:
        tables = [table for table in tables if _outranks(table, root.folders[0])]
    tables = [table for table in tables if _LABELS.search(table.path.name)] or tables
    if len(tables) > 1:
        raise DataError(
            f"both {tables[0].path} and {tables[1].path} label pictures; give one as the data"
        )
    return tables[0] if tables else None


def _outranks(table: Table, root: Contents) -> bool:
    """Whether a table says more than what may be class folders, of most of their pictures."""
    try:
        dataset = table.read()
    except DataError as error:
        if table.is_sure and not isinstance(error, UnlabelledError):
            raise
        return False
    tops = [top_folder(image, root.path) for image in dataset.images]
    touched = set(tops) & {folder.name for folder in root.folders}
    count = sum(may_be_picture(file) for name in touched for file in walk(root.path / name))
    if sort_alike(tops, dataset.classes.tolist()):
        is_richer = bool(table.meanings.parts or table.meanings.groups)
        return is_richer and 2 * len(dataset) >= count
    are_shards = len({re.sub(r"\d+", "", name) or name for name in touched}) <= 1
    return (table.is_sure or are_shards) and 2 * len(dataset) >= count


def _within(table: Table, folder: Contents) -> Dataset:
    dataset = table.read()
    tops = (top_folder(image, folder.path.parent) for image in dataset.images)
    if rows := [row for row, top in enumerate(tops) if top == folder.name]:
        return dataset.only(rows)
    raise UnlabelledError(f"{table.path} labels no picture in {folder.path}")


def _numbers_folders(table: Table) -> bool:
    """Whether all it does is to give each class folder a number."""
    labels, paths = table.meanings.labels, table.names
    if table.meanings.parts or table.meanings.groups or not all(map(str.isdecimal, labels)):
        return False
    folders = [re.split(r"[/\\]", f"/{path}")[-2] for path in paths]
    return bool(folders) and all(folders) and sort_alike(folders, labels)


def _unlisted(dataset: Dataset, table: Table) -> list[str]:
    listed = {image for image in dataset.images if isinstance(image, Path)}
    beside = (file for folder in {path.parent for path in listed} for file in folder.glob("[!.]*"))
    spare = [file for file in beside if file not in listed and PICTURE_ENDING.search(file.name)]
    return [f"Skipped {file}: {table.path.name} gives it no label" for file in sorted(spare)]


def _raise(error: DataError) -> Dataset:
    raise error
