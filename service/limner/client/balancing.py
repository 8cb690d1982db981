"""Shares a client's calls among its targets, and among each server's workers.

A server's workers share its port, and the kernel gives each new connection to one of them at
random. So once its calls overlap, a client asks how many workers there are, and opens several
connections for each. A client that makes one call at a time keeps one.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter
from typing import Any

from grpc_health.v1.health_pb2_grpc import HealthStub

from limner.client.connection import Connection
from limner.v1.classifier_pb2_grpc import ClassifierServiceStub

MAX_WIDTH = 32
_SPARE_WIDTH = 3  # keeps a worker fed, and reaches a few of the replicas behind one name
_CHANNELS_A_WORKER = 6  # a given worker then goes without about once in e^6 times
_MAX_CHANNELS = 128
_CONNECTING_SECONDS = 0.5

Metadata = Iterable[tuple[str, Any]]
# Starts a health check that waits for a connection, and passes on its trailers however it ends.
Probe = Callable[[Any, Callable[[Metadata], None]], None]
PROBE_OPTIONS = {"wait_for_ready": True, "timeout": 30}


class Link:
    """A channel, with its methods by name."""

    def __init__(self, replica: "_Replica", channel: Any) -> None:
        self.replica, self.channel, self.calls = replica, channel, 0
        self.methods = vars(ClassifierServiceStub(channel)) | vars(HealthStub(channel))


class _Replica:
    def __init__(self, open_channel: Callable[[], Any]) -> None:
        self._open_channel = open_channel
        self.links = deque([Link(self, open_channel())])
        self.calls = 0
        self.workers = 0  # not known yet
        self.is_down = self.is_being_probed = False

    def rank(self) -> tuple[bool, float]:
        return self.is_down, self.calls / (self.workers or 1)

    def idlest_link(self) -> Link:
        wanted = min(self.workers * _CHANNELS_A_WORKER, _MAX_CHANNELS)
        if self.workers > 1 and len(self.links) < wanted:
            self.links.appendleft(Link(self, self._open_channel()))
        else:
            self.links.rotate()
        return min(self.links, key=attrgetter("calls"))

    def probed(self, trailers: Metadata) -> None:
        self.workers = int(dict(trailers).get("limner-workers", self.workers or 1))
        self.is_down = self.is_being_probed = False


class Balancer:
    """Thread-safe. Every link that is taken must be given back."""

    def __init__(self, connection: Connection, api: Any, probe: Probe) -> None:
        self.name, self.has_answered, self.is_closed = connection.name, False, False
        self._probe, self._lock = probe, threading.Lock()
        self._replicas = deque(
            _Replica(partial(connection.open, target, api)) for target in connection.targets
        )
        self._connecting_until = 0.0
        if len(self._replicas) > 1:
            self._connecting_until = time.monotonic() + _CONNECTING_SECONDS
            for replica in self._replicas:
                self.avoid(replica.links[0])

    def is_connecting(self, deadline: float) -> bool:
        """Whether to wait a little, so as not to send the first calls to a target that is down."""
        return time.monotonic() < min(self._connecting_until, deadline) and all(
            replica.is_down for replica in tuple(self._replicas)
        )

    def width(self) -> int:
        """How many of one batch's messages to have under way."""
        workers = sum(replica.workers or 1 for replica in tuple(self._replicas))
        return min(workers + _SPARE_WIDTH, MAX_WIDTH)

    def take(self) -> Link:
        with self._lock:
            replicas = self._replicas
            replica = replicas[0] if len(replicas) == 1 else self._idlest_replica()
            overlaps = replica.calls and not self.is_closed
            link = replica.idlest_link() if overlaps else replica.links[0]
            if overlaps and not replica.workers:
                self._start_probe(link)
            replica.calls += 1
            link.calls += 1
        return link

    def give_back(self, link: Link) -> None:
        with self._lock:
            link.replica.calls -= 1
            link.calls -= 1

    def avoid(self, link: Link) -> None:
        """Prefers the other targets until this one can be reached."""
        with self._lock:
            link.replica.links.rotate()
            if not self.is_closed:
                link.replica.is_down = True
                self._start_probe(link)

    def close(self) -> list[Any]:
        """Gives the channels, for the caller to close."""
        with self._lock:
            self.is_closed = True
            return [link.channel for replica in self._replicas for link in replica.links]

    def _idlest_replica(self) -> _Replica:
        """Among equals, the one that has waited longest."""
        replica = min(self._replicas, key=_Replica.rank)
        self._replicas.remove(replica)
        self._replicas.append(replica)
        return replica

    def _start_probe(self, link: Link) -> None:
        if not link.replica.is_being_probed:
            link.replica.is_being_probed = True
            self._probe(link.methods["Check"], link.replica.probed)
