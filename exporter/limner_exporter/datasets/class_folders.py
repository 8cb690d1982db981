"""A folder for each class."""

from functools import partial

from limner.images.listing import walk
from limner_exporter.datasets.contents import Contents, may_be_picture, top_folder
from limner_exporter.datasets.dataset import Dataset, Part
from limner_exporter.datasets.parts import Offer, choose, role_of, rows_by_part


def read_class_folders(root: Contents, classes: list[Contents], part: Part) -> Dataset:
    """Subfolders belong to their class, unless every class is divided into parts."""
    files = [(folder, file) for folder in classes for file in walk(folder.path)]
    pictures = [(folder, file) for folder, file in files if may_be_picture(file)]
    dataset = Dataset.from_labels([f for _, f in pictures], [folder.name for folder, _ in pictures])
    strays = [f"Skipped {file}: it is no picture" for _, file in files if not may_be_picture(file)]
    dataset = dataset.laid_out("class folders").noting([*_left_out(root, classes), *strays])
    if not all(any(role_of(sub.name) == "train" for sub in c.subfolders) for c in classes):
        return dataset
    rows = rows_by_part([top_folder(file, folder.path) for folder, file in pictures])
    loose = [f"Skipped {pictures[row][1]}: it is in no part" for row in rows.pop("", [])]
    offers = [Offer(name, partial(dataset.only, own)) for name, own in rows.items()]
    return choose(offers, part, root.path).noting(loose)


def _left_out(root: Contents, classes: list[Contents]) -> list[str]:
    empty = set(root.subfolders) - {folder.path for folder in root.folders}
    reasons = dict.fromkeys(root.files, "it is in no class folder")
    reasons |= {file: str(error) for file, error in root.failures.items()}
    reasons |= {
        table.path: "the folders give the labels; to use this table, give it as the data"
        for table in root.tables
    }
    return [
        *(f"Skipped the class {folder.name}: it has no pictures" for folder in sorted(empty)),
        *(f"Skipped {file}: {reason}" for file, reason in reasons.items()),
        *(
            f"Took {folder.path} as a class: if it is a part, give it as the data"
            for folder in classes
            if folder.name.lower() in ("train", "test")
        ),
    ]
