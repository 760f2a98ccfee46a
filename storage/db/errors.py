"""How the database can fail, and which of the drivers' errors mean an outage."""

import sqlite3
from typing import Any

_SQLITE_OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}
_POSTGRES_OUTAGES = (  # SQLSTATE classes and codes
    "08",  # connection
    "25006",  # a read-only standby
    "25P03",  # the session was ended for idling in a transaction
    "28",  # authorisation
    "3D",  # no such database
    "40",  # a deadlock
    "53",  # out of disk, memory or connections
    "55P03",  # a lock timed out
    "57",  # shutting down
    "58",  # I/O
    "XX",  # corruption
)


class Unavailable(Exception):
    """The database is locked, full or out of reach. Nothing was changed, and a later try may work."""

    def __init__(self, cause: object) -> None:
        super().__init__(str(cause).strip().partition("\n")[0])
        damaged = "not a database" in str(self) or "is malformed" in str(self)
        code = "database.damaged" if damaged else "database.unavailable"
        self.reason: dict[str, Any] = {"code": code, "cause": str(self)}


class Gone(Unavailable):
    """The database was deleted or replaced while a process had it open."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} was deleted or replaced")
        self.reason = {"code": "database.gone", "name": name}


class Unusable(Exception):
    """The database is not one that this release may touch."""

    def __init__(self, code: str, **data: Any) -> None:
        super().__init__(code, data)
        self.reason: dict[str, Any] = {"code": f"database.{code}", **data}


def is_outage(error: Exception) -> bool:
    """Tell whether an error is the database's trouble, which waiting may end. Any other is a bug of ours."""
    while hasattr(error, "orig"):  # peewee wraps the driver's error
        error = error.orig
    if isinstance(error, sqlite3.Error):
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        return primary_code in _SQLITE_OUTAGES
    if not hasattr(error, "sqlstate"):
        return False
    if error.sqlstate:
        return bool(error.sqlstate.startswith(_POSTGRES_OUTAGES))
    import psycopg  # loaded already, since the error is its own

    return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)  # the server never answered
