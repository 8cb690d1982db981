"""Where a client's channels lead, and how they are set up."""

import socket
from collections.abc import Sequence
from typing import Any

from limner.client.tls import Tls
from limner.errors import InvalidInputError
from limner.limits import MAX_MESSAGE_BYTES

DEFAULT_TARGET = "localhost:50051"
DEFAULT_TIMEOUT = 30.0

Target = str | Sequence[str]

_OPTIONS: dict[str, object] = {
    "grpc.lb_policy_name": "round_robin",
    # gRPC's own 30 s is long enough for a rolling update to replace every address that it knows.
    "grpc.dns_min_time_between_resolutions_ms": 500,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.min_reconnect_backoff_ms": 5000,  # despite its name, the time allowed for connecting
    "grpc.keepalive_time_ms": 30_000,
    # gRPC sends a call again if it crosses a GOAWAY, but only from this buffer.
    "grpc.per_rpc_retry_buffer_size": 2 * MAX_MESSAGE_BYTES,
    "grpc.max_receive_message_length": -1,
    "grpc.use_local_subchannel_pool": 1,  # or all channels would share one connection
    "grpc.enable_channelz": 0,
}


class Connection:
    """Each of `targets` gets channels of its own, and so is checked against its own name."""

    def __init__(self, target: Target, tls: Tls | None) -> None:
        self.name = target if isinstance(target, str) else ",".join(target)
        self.targets = _split(self.name)
        self._credentials = tls.credentials() if tls else None
        self._options = list(_OPTIONS.items())
        if tls and tls.server_name:
            self._options.append(("grpc.default_authority", tls.server_name))

    def open(self, target: str, api: Any) -> Any:
        """A channel of `grpc`, or of `grpc.aio`. It connects on its first call."""
        if self._credentials:
            return api.secure_channel(target, self._credentials, self._options)
        return api.insecure_channel(target, self._options)


def _split(name: str) -> list[str]:
    if "," not in name or name.startswith(("ipv4:", "ipv6:")):
        return [name]
    targets = [target.strip() for target in name.split(",")]
    for target in targets:
        if "/" not in target:
            _check_resolves(target)
    return targets


def _check_resolves(target: str) -> None:
    """In a list, a mistyped name would otherwise pass for a replica that is down."""
    host, _, port = target.rpartition(":")
    try:
        socket.getaddrinfo(host.strip("[]"), port)
    except OSError as error:
        raise InvalidInputError(
            f"cannot resolve {target} ({error.strerror}); give HOST:PORT"
        ) from None
