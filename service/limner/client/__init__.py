"""Clients of a limner server."""

from limner.client.asynchronous import AsyncClient
from limner.client.blocking import Client
from limner.client.retrying import ServiceError
from limner.client.tls import Tls

__all__ = ["AsyncClient", "Client", "ServiceError", "Tls"]
