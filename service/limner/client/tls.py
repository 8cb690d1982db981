"""Whom a client trusts, and how it proves who it is."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path

import grpc

from limner.errors import InvalidInputError

PemFile = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Tls:
    """PEM files. With no `ca` the system's roots are trusted; `cert` and `key` are for mutual TLS.

    `server_name` is the name on the servers' certificates, if the targets do not say it.
    """

    ca: PemFile = None
    cert: PemFile = None
    key: PemFile = None
    server_name: str | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        if bool(self.cert) != bool(self.key):
            raise InvalidInputError("mutual TLS needs both a certificate and its key")
        ca, key, cert = (
            Path(path).read_bytes() if path else None for path in (self.ca, self.key, self.cert)
        )
        return grpc.ssl_channel_credentials(ca if self.ca else _system_roots(), key, cert)


def _system_roots() -> bytes | None:
    """What Python's `ssl` trusts. None, on a system with no roots, stands for gRPC's own list."""
    context = ssl.create_default_context()
    if folder := ssl.get_default_verify_paths().capath:  # which OpenSSL reads only on demand
        for file in filter(Path.is_file, Path(folder).glob("????????.[0-9]")):
            context.load_verify_locations(file)
    if named := os.getenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"):
        context.load_verify_locations(named)
    roots = map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True))
    return "".join(roots).encode() or None
