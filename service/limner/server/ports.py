"""Binds the server's ports."""

import os
import socket

from limner.server.errors import StartError
from limner.server.settings import Settings

_BACKLOG = 4096


def bound_socket(
    settings: Settings, port: int, flag: str, is_shared: bool = False
) -> socket.socket:
    """A host that means every address means those of IPv6 too, as it does to gRPC."""
    is_dual = settings.host in ("0.0.0.0", "::") and socket.has_dualstack_ipv6()
    try:
        host = "::" if is_dual else settings.host
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        bound = socket.socket(family)
        if is_dual:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        if os.name == "posix":  # on Windows it would take a port that is in use
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if is_shared:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind(address)
    except OSError as error:
        raise StartError(
            f"cannot listen on {settings.address(port)}: {error.strerror}; "
            f"choose another {flag} or --host"
        ) from None
    return bound


def listening_socket(settings: Settings, port: int) -> socket.socket:
    """A worker's socket on the HTTP port, which it shares with any other workers."""
    bound = bound_socket(settings, port, "--http-port", is_shared=settings.workers != 1)
    bound.listen(_BACKLOG)
    return bound
