"""Keeps measurements between exports, by key, in one SQLite file of bounded size.

The cache only ever saves time: if it cannot be used, an export warns and goes on without it.
"""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from limner.errors import InvalidInputError
from limner_exporter.progress import log

_DEFAULT_MIB = 2048
_PATIENCE = 30  # seconds to wait for another export's transaction
_EVICTED_AT_ONCE = 32
# Two tables, so that noting a use does not write the large value again.
_SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS uses (id INTEGER PRIMARY KEY, key BLOB UNIQUE, used INTEGER);
    CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, checksum INTEGER, value BLOB);
    CREATE INDEX IF NOT EXISTS by_age ON uses (used, id DESC);
    CREATE TRIGGER IF NOT EXISTS evict AFTER DELETE ON uses
        BEGIN DELETE FROM entries WHERE id = old.id; END;
"""


class Cache:
    """One export's use of the cache. Other exports may use it at the same time."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._path, self._most_bytes = folder / "features.sqlite", most_bytes
        self._is_usable, self._now = most_bytes > 0, time.time_ns()

    @classmethod
    def of_user(cls) -> "Cache":
        mebibytes = os.environ.get("LIMNER_CACHE_MIB") or str(_DEFAULT_MIB)
        if not mebibytes.isdecimal():
            raise InvalidInputError(f"LIMNER_CACHE_MIB is {mebibytes!r}; give a whole number")
        home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "limner"
        folder = os.path.expanduser(os.environ.get("LIMNER_CACHE") or home)  # noqa: PTH111
        return cls(Path(folder), int(mebibytes) * 2**20)

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Those that are there, and undamaged."""
        found: dict[bytes, bytes] = {}
        query = "SELECT checksum, value FROM uses JOIN entries USING (id) WHERE key = ?"
        with self._transaction() as database:
            if not database:
                return found
            for key in keys:
                for checksum, value in database.execute(query, [key]).fetchall():
                    if isinstance(value, bytes) and checksum == zlib.crc32(key + value):
                        found[key] = value
            uses = [(self._now, key) for key in found]
            database.executemany("UPDATE uses SET used = ? WHERE key = ?", uses)
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        with self._transaction() as database:
            if not database:
                return
            for key, value in values.items():
                database.execute("DELETE FROM uses WHERE key = ?", [key])
                use = database.execute("INSERT INTO uses VALUES (NULL, ?, ?)", [key, self._now])
                entry = use.lastrowid, zlib.crc32(key + value), value
                database.execute("INSERT INTO entries VALUES (?, ?, ?)", entry)
            self._evict(database)

    def _evict(self, database: sqlite3.Connection) -> None:
        """The longest unused go first, and of one export's entries the last to come.

        So a data set that is too large keeps its first part, and does not chase its own tail.
        """
        size = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        drop = "DELETE FROM uses WHERE id IN (SELECT id FROM uses ORDER BY used, id DESC LIMIT ?)"
        while database.execute(size).fetchone()[0] > self._most_bytes:
            if not database.execute(drop, [_EVICTED_AT_ONCE]).rowcount:
                break

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection | None]:
        """Opens the file anew, so that it can be deleted at any time."""
        database = None
        with self._giving_up():
            database = self._open() if self._is_usable else None
        if database is None:
            yield None
            return
        with self._giving_up(), closing(database), database:
            yield database

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(mode=0o600)
        if hasattr(os, "getuid") and self._path.stat().st_uid != os.getuid():
            raise PermissionError("it belongs to another user")
        database = sqlite3.connect(self._path, _PATIENCE, isolation_level=None)
        try:
            database.executescript(_SCHEMA + "BEGIN IMMEDIATE;")
        except sqlite3.Error:
            database.close()
            raise
        return database

    @contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                log.warning("The feature cache %s was damaged, and starts anew", self._path)
                with suppress(OSError):
                    self._path.unlink()
                    return
            log.warning("Going on without the feature cache %s: %s", self._path, error)
            self._is_usable = False
