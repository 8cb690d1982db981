"""Published weights: fetched once from the Hugging Face Hub, and trusted only by their digest."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import safetensors.numpy

from limner.arrays import Floats
from limner.errors import LimnerError
from limner_exporter.progress import log

_FILE = "model.safetensors"

Weights = dict[str, Floats]


class WeightsError(LimnerError):
    """A network's weights cannot be had."""


class Published(NamedTuple):
    repository: str
    sha256: str
    credit: str  # what it is, who trained it, and its licence

    def load(self) -> Weights:
        """Goes online only if the Hub's cache on this machine holds no true copy."""
        from huggingface_hub import try_to_load_from_cache  # slow to import

        kept = try_to_load_from_cache(self.repository, _FILE)
        weights = self._verified(kept) if isinstance(kept, str) else None
        weights = weights or self._verified(self._download(again=isinstance(kept, str)))
        if weights is None:
            raise WeightsError(
                f"{_FILE} of {self.repository} is not the file that limner was tested with, "
                f"whose SHA-256 is {self.sha256}; check HF_ENDPOINT and any proxy"
            )
        return weights

    def _verified(self, path: str) -> Weights | None:
        content = Path(path).read_bytes()
        is_true = hashlib.sha256(content).hexdigest() == self.sha256
        return safetensors.numpy.load(content) if is_true else None

    def _download(self, again: bool) -> str:
        from huggingface_hub import hf_hub_download

        log.info("Downloading %s from the Hugging Face Hub, once: %s", self.repository, self.credit)
        try:
            return str(hf_hub_download(self.repository, _FILE, force_download=again))
        except Exception as error:  # its HTTP library's errors differ between versions
            cause = " ".join(str(error.__cause__ or error).split())[:200]
            raise WeightsError(
                f"cannot download the weights of {self.repository} ({cause}). They are needed "
                "once: go online, copy ~/.cache/huggingface from a machine that has them, or use "
                "--features detectors, which needs no download"
            ) from None
