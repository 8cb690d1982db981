"""One process holds each GPU, and runs the framed images of all the workers in large batches.

The workers still receive, decode and reply, so every core does. A run that is quicker on the
worker's own core stays there.
"""

import itertools
from typing import NamedTuple

import numpy as np

from limner.arrays import Pixels
from limner.model.running import Model
from limner.results.table import Results
from limner.server.core.batching import Batcher
from limner.server.core.served import Images
from limner.server.errors import UnavailableError
from limner.server.metrics.meter import Meter
from limner.server.processes.links import Peer, PeerDiedError, PeerFrozeError

_LINK_SECONDS = 0.0002  # there and back
_LINK_SECONDS_A_BYTE = 1e-9


class Pace(NamedTuple):
    """What a model's run takes on a device: so much, and so much more for each image."""

    seconds: float
    seconds_an_image: float
    images_a_run: int


def warmed_pace(model: Model) -> Pace:
    """Runs each batch shape, so that no caller pays for a first time."""
    most = model.images_a_run
    times = [model.seconds_a_run(1 << power) for power in range(most.bit_length())]
    each = max(0, times[-1] - times[0]) / (most - 1) if most > 1 else times[0]
    return Pace(max(0, times[0] - each), each, most)


class Device:
    """The models of a device's process."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._batchers: dict[str, tuple[str, Batcher]] = {}  # by name, with the version

    def add(self, model: Model) -> None:
        def observe(results: Results, *_: object) -> None:
            self._meter.observe("device_batch_size", model.name, values=[len(results)])

        self._batchers[model.name] = model.version, Batcher(model.run, model.images_a_run, observe)

    def remove(self, name: str) -> None:
        self._batchers.pop(name, None)

    def answer(self, model: str, version: str, framed: Images) -> Results | None:
        assert isinstance(framed, np.ndarray)
        held, batcher = self._batchers.get(model, ("", None))
        return batcher.run(framed, lambda: True) if batcher and held == version else None


class DeviceRunner:
    """A worker's way to run one model: on a device, or on the CPU where that is quicker."""

    def __init__(self, model: Model, pace: Pace, devices: list[Peer]) -> None:
        self._model, self._devices, self._turns = model, devices, itertools.count()
        carrying = _LINK_SECONDS_A_BYTE * int(np.prod(model.framing.shape))
        on_device, start = pace.seconds_an_image + carrying, pace.seconds + _LINK_SECONDS
        saving = model.seconds_an_image - on_device
        if saving * pace.images_a_run > start:
            self.images_a_run, self.seconds_an_image = pace.images_a_run, on_device
            self.most_on_cpu = int(start / saving)
        else:  # the device never wins, so batches are sized for the CPU
            self.images_a_run = self.most_on_cpu = model.images_a_run
            self.seconds_an_image = model.seconds_an_image

    def run(self, framed: Pixels) -> Results:
        results = self._on_device(framed) if len(framed) > self.most_on_cpu else None
        return self._model.run(framed) if results is None else results

    def _on_device(self, framed: Pixels) -> Results | None:
        """None in the moment of a reload when the device has another version."""
        try:
            if alive := [device for device in self._devices if device.is_alive()]:
                return alive[next(self._turns) % len(alive)].ask(self._model.legend, framed)
        except (PeerFrozeError, PeerDiedError):
            pass
        raise UnavailableError("the device's process is not answering; it will be replaced")
