"""Finds Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017; MIT licence), or downloads it once."""

import gzip
import hashlib
import http.client
import os
import urllib.request
import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from limner.outputs import write_output
from limner_exporter.datasets.dataset import Dataset, Part
from limner_exporter.datasets.idx import read_idx_folder
from limner_exporter.errors import DataError
from limner_exporter.progress import stage

LABELS = [
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
]
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
URL = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion"
CHECKSUMS = {  # half the SHA-256 of the unpacked file, as copies differ in their compression
    "train-images-idx3-ubyte.gz": "c59f468a2f672dc815687fe0f8388776",
    "train-labels-idx1-ubyte.gz": "bad3541b69d912435c50bb6ba87bec29",
    "t10k-images-idx3-ubyte.gz": "5b4141f0afbad91edebe8549f8fcffe0",
    "t10k-labels-idx1-ubyte.gz": "0402a96d92fd2663957122ceb108a494",
}
_BLOCK = 2**16


def read_fashion_mnist(part: Part, limit: int | None = None) -> Dataset:
    folder = DEBIAN_FOLDER
    if not all((folder / name).exists() for name in CHECKSUMS):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder /= "limner/fashion-mnist"
        download(URL, CHECKSUMS, folder)
    numbered = read_idx_folder(folder, part, limit)
    return replace(numbered, labels=[LABELS[int(number)] for number in numbered.labels])


def download(url: str, checksums: Mapping[str, str], folder: Path) -> None:
    """Fetches each file that `folder` lacks, or holds damaged."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, checksum in checksums.items():
        path = folder / name
        if path.exists() and _checksum(path.read_bytes()) == checksum:
            continue
        cure = f"install Debian's dataset-fashion-mnist, or put the file in {folder}"
        try:
            with urllib.request.urlopen(f"{url}/{name}", timeout=30) as response:
                blocks = iter(partial(response.read, _BLOCK), b"")
                total = -(-response.length // _BLOCK) if response.length else None
                data = b"".join(stage(f"Downloading {name}", blocks, total))
        except (OSError, http.client.HTTPException) as error:
            raise DataError(f"cannot download {url}/{name} ({error}); {cure}") from None
        if _checksum(data) != checksum:
            raise DataError(f"{url}/{name} fails its checksum; try again, {cure}")
        write_output(path, data)


def _checksum(data: bytes) -> str:
    try:
        return hashlib.sha256(gzip.decompress(data)).hexdigest()[:32]
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return ""
