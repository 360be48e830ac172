"""Distinguish an unreachable, busy or full database from a faulty statement."""

import contextlib
import sqlite3
from collections.abc import Iterator

import sqlalchemy as sa

from speedgate.model import Unavailable

AWAY = "the database cannot be reached"
BUSY = "the database is busy"
FULL = "the database's disk is full"
FAILING = "the database cannot be written: its disk is full, failing or read-only"

SQLITE = {
    sqlite3.SQLITE_BUSY: BUSY,
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: FAILING,
    sqlite3.SQLITE_READONLY: FAILING,
    sqlite3.SQLITE_CANTOPEN: FAILING,
}
# By SQLSTATE, or by its class. A failure to connect has none.
POSTGRESQL = {"": AWAY, "08": AWAY, "57": AWAY, "25P03": AWAY, "40": BUSY, "53": BUSY}
POSTGRESQL |= {"53100": FULL, "58": FAILING, "25006": FAILING}


def cause(error: Exception) -> str | None:
    """Describe an outage, or return None. Strangers may read it, so it names no host or file."""
    if isinstance(error, sa.exc.TimeoutError):
        return BUSY
    if not isinstance(error, sa.exc.DBAPIError):
        return None
    if isinstance(error.orig, sqlite3.Error):
        return SQLITE.get(getattr(error.orig, "sqlite_errorcode", 0) & 0xFF)
    state = getattr(error.orig, "sqlstate", None) or ""
    if not (state or isinstance(error, sa.exc.OperationalError) or error.connection_invalidated):
        return None
    return POSTGRESQL.get(state) or POSTGRESQL.get(state[:2])


@contextlib.contextmanager
def noticed() -> Iterator[None]:
    try:
        yield
    except sa.exc.SQLAlchemyError as error:
        if why := cause(error):
            raise Unavailable(why) from error
        raise
