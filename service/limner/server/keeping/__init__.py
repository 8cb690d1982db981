"""Keeps the pictures that a model declined, for `serve --keep-declined`."""

from limner.server.keeping.folder import prepare_folder
from limner.server.keeping.keeper import Keeper

__all__ = ["Keeper", "prepare_folder"]
