"""Clients of a limner server."""

from limner.client.asynchronous import AsyncClient
from limner.client.blocking import Client
from limner.client.connection import ServiceError, Tls

__all__ = ["AsyncClient", "Client", "ServiceError", "Tls"]
