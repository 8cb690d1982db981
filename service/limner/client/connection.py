"""How both clients connect: addresses, TLS, retries, balancing and errors."""

import json
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from limner.errors import InvalidInputError, LimnerError
from limner.limits import MAX_MESSAGE_BYTES

DEFAULT_TARGET = "localhost:50051"
DEFAULT_TIMEOUT = 30.0

Target = str | Sequence[str]
PemFile = str | os.PathLike[str] | None

_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{"service": "limner.v1.ClassifierService"}],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.05s",
                "backoffMultiplier": 4,
                "maxBackoff": "2s",
                # A stopping grpcio server cancels the calls that it has not started on.
                "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
            },
        }
    ],
}
_OPTIONS: dict[str, object] = {
    "grpc.service_config": json.dumps(_SERVICE_CONFIG),
    "grpc.per_rpc_retry_buffer_size": 2 * MAX_MESSAGE_BYTES,  # larger requests get no retry
    "grpc.max_receive_message_length": -1,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.keepalive_time_ms": 30_000,
    "grpc.use_local_subchannel_pool": 1,  # so that two clients can reach two workers
    "grpc.enable_channelz": 0,
}


@dataclass(frozen=True)
class Tls:
    """PEM files. With no `ca` the system's roots are trusted; `cert` and `key` are for mutual TLS.

    `server_name` is the name on the server's certificate, if the target does not say it.
    """

    ca: PemFile = None
    cert: PemFile = None
    key: PemFile = None
    server_name: str | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        if bool(self.cert) != bool(self.key):
            raise InvalidInputError("mutual TLS needs both a certificate and its key")
        files = (
            Path(path).read_bytes() if path else None for path in (self.ca, self.key, self.cert)
        )
        return grpc.ssl_channel_credentials(*files)


class ServiceError(LimnerError, grpc.RpcError):
    """A call failed."""

    def __init__(self, target: str, code: grpc.StatusCode, details: str) -> None:
        message = f"{code.name}: {details}"
        if code == grpc.StatusCode.UNAVAILABLE:
            message = (
                f"no server answers at {target} ({details}); "
                "start `limner serve`, or check the target and the TLS settings"
            )
        super().__init__(message)
        self._code, self._details = code, details

    def code(self) -> grpc.StatusCode:
        return self._code

    def details(self) -> str:
        return self._details


class Connection:
    def __init__(self, target: Target, tls: Tls | None) -> None:
        self._name = target if isinstance(target, str) else ",".join(target)
        self._credentials = tls.credentials() if tls else None
        self._address, self._options = self._name, dict(_OPTIONS)
        if "," in self._name and not self._name.startswith(("ipv4:", "ipv6:")):
            replicas = [replica.strip() for replica in self._name.split(",")]
            self._address = _address_list(replicas)
            self._options["grpc.default_authority"] = replicas[0]
        if tls and tls.server_name:
            self._options["grpc.default_authority"] = tls.server_name

    def open(self, api: Any) -> Any:
        """A channel of `grpc`, or of `grpc.aio`."""
        options = list(self._options.items())
        if self._credentials:
            return api.secure_channel(self._address, self._credentials, options)
        return api.insecure_channel(self._address, options)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise ServiceError(self._name, error.code(), error.details() or "") from None


def _address_list(replicas: list[str]) -> str:
    """gRPC takes a list of replicas only as numeric addresses of one family."""
    family = socket.AF_INET6 if replicas[0].startswith("[") else socket.AF_INET
    addresses = []
    for replica in replicas:
        host, _, port = replica.rpartition(":")
        try:
            address = socket.getaddrinfo(host.strip("[]"), port, family)[0][4][0]
        except OSError as error:
            raise InvalidInputError(
                f"cannot resolve {replica} ({error.strerror}); give HOST:PORT"
            ) from None
        addresses.append(
            f"[{address}]:{port}" if family == socket.AF_INET6 else f"{address}:{port}"
        )
    return f"{'ipv6' if family == socket.AF_INET6 else 'ipv4'}:{','.join(addresses)}"
