"""The other workers, as helpers of this one; and this one, as theirs."""

import random
import threading

import numpy as np

from limner.results.table import Results
from limner.server.core.served import Images, Served
from limner.server.core.service import Service
from limner.server.errors import UnavailableError
from limner.server.processes.links import Peer, PeerDiedError, PeerFrozeError

_DEPTH = 3  # slices with one sibling at a time: it has the next to hand when it finishes one
_MOST_BYTES = 16 * 2**20  # a larger slice costs more memory to copy than its time is worth


class Sibling:
    def __init__(self, peer: Peer, lock: threading.Lock) -> None:
        self._peer, self._lock = peer, lock
        self.loans = 0

    @property
    def is_idle(self) -> bool:
        return self._peer.is_idle()

    def classify(self, served: Served, images: Images) -> Results | None:
        if _size(images) > _MOST_BYTES:
            return None
        try:
            return self._peer.ask(served.model.legend, images)
        except PeerFrozeError:
            return None
        except PeerDiedError:
            if isinstance(images, np.ndarray):
                return None
            # One of the files may have killed it, and would kill this worker next.
            raise UnavailableError("a worker ended while it had these files") from None

    def give_back(self) -> None:
        with self._lock:
            self.loans -= 1


class Siblings:
    def __init__(self, peers: list[Peer]) -> None:
        self._lock = threading.Lock()
        self._siblings = [Sibling(peer, self._lock) for peer in peers]
        random.shuffle(self._siblings)  # so that two busy workers do not ask the same ones first

    def borrow(self) -> Sibling | None:
        with self._lock:
            willing = [each for each in self._siblings if each.loans < _DEPTH and each.is_idle]
            if sibling := min(willing, key=lambda each: each.loans, default=None):
                sibling.loans += 1
        return sibling


def help_sibling(service: Service, model: str, version: str, images: Images) -> Results | None:
    """Declines in the moment of a reload when the two differ, and when its own memory is taken."""
    served = service.models.get(model)
    if not served or served.model.version != version:
        return None
    claim = service.calls.admission.take_bytes(_size(images), None)
    try:
        return service.results(served, lambda: True, images)
    finally:
        service.calls.admission.release_bytes(claim)


def _size(images: Images) -> int:
    return images.nbytes if isinstance(images, np.ndarray) else sum(map(len, images))
