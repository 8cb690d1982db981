"""Lays out data sets of stand-in files, which reading never opens."""

from pathlib import Path

from limner_exporter.datasets import read_dataset


def lay_out(root, files="", **tables):
    """`files` are names with spaces between; a table's keyword is its path, with __ for a slash."""
    texts = {".".join(key.replace("__", "/").rsplit("_", 1)): text for key, text in tables.items()}
    names = files.split() if isinstance(files, str) else files
    for name, text in (dict.fromkeys(names, "x") | texts).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def contents(source, part="train", **hints):
    """Each picture's label, by its path from the data's folder."""
    dataset, root = (
        read_dataset(source, part, **hints),
        source if source.is_dir() else source.parent,
    )
    return {
        Path(path).resolve().relative_to(root.resolve()).as_posix(): dataset.labels[place]
        for path, place in zip(dataset.images, dataset.classes, strict=True)
    }
