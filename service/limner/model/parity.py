"""Checks an execution provider's answers against the CPU's."""

import numpy as np

from limner.arrays import Pixels
from limner.errors import ProviderError
from limner.model.file import ModelFile
from limner.model.pictures import StoredPictures
from limner.model.providers import Session

# Room for 8-bit values that round the other way. In a network such a rounding can, now and then,
# change much more, so a tenth of the probes are excused.
TOLERANCE, _SHARE_WITHIN = 0.05, 0.9
_PROBES, _PROBES_A_RUN = 64, 4


def probe_images(file: ModelFile) -> Pixels:
    """Blank, saturated, noisy and blocky images, and some of the model's own pictures."""
    shape = file.card.framing.shape
    probes = np.random.default_rng(0).integers(0, 256, (_PROBES, *shape), np.uint8)
    probes[0], probes[1] = 0, 255
    probes[8:] = probes[8:].repeat(4, axis=1).repeat(4, axis=2)[:, : shape[0], : shape[1]]
    if pictures := StoredPictures(file):
        chosen = np.linspace(0, len(pictures) - 1, _PROBES - 16).astype(int)
        probes[16:] = [pictures[prototype] for prototype in chosen.tolist()]
    return probes


def check_parity(session: Session, file: ModelFile, provider: str) -> None:
    """Compares each class's probability on the probe images."""
    batches = np.split(probe_images(file), _PROBES // _PROBES_A_RUN)
    theirs, ours = (
        np.concatenate([each.run(["probabilities"], batch)[0] for batch in batches])
        for each in (session, Session(file.graph()))
    )
    gap = float(np.quantile(np.abs(theirs - ours).max(axis=1), _SHARE_WITHIN))
    if not gap <= TOLERANCE:  # NaN fails too
        raise ProviderError(
            f"the provider {provider} disagrees with the CPU on {file.name}: probabilities differ "
            f"by {gap:.3g}; update its driver and libraries, or use --provider cpu"
        )
