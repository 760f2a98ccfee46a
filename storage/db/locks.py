"""Locks between processes, which end with their holder: `flock` beside SQLite, advisory on PostgreSQL.

Unlike a lease, such a lock needs no write to stay held, so it is still right while the database is locked.
"""

import fcntl
import os
import time
from enum import StrEnum
from typing import Any, Protocol

from storage.db.errors import Unavailable

_PROBE_WAITS = (0.005, 0.02, 0.05)  # `FileLock.is_held` takes the lock for an instant, which this outlasts


class LockName(StrEnum):
    LEADER = "sender"  # exclusive: its holder sends the outbox, and keeps the chat links
    SERVICE = "serve"  # held by `serve`: alone with SQLite, shared on PostgreSQL
    IN_USE = "use"  # shared by every process that runs tasks; exclusive for `db restore` and `db copy`


class Lock(Protocol):
    """A lock that this process holds."""

    def check(self) -> None:
        """Raise Unavailable if the lock is lost. Call it every second."""

    def release(self) -> None: ...


class FileLock:
    """An `flock` on a file of its own."""

    def __init__(self, path: str, descriptor: int) -> None:
        self._path, self._descriptor = path, descriptor

    @classmethod
    def try_acquire(cls, path: str, *, shared: bool) -> "FileLock | None":
        lock = cls(path, os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        try:
            for wait in (0, *_PROBE_WAITS):
                time.sleep(wait)
                if _try_flock(lock._descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
                    return lock
        except OSError:
            lock.release()
            raise
        lock.release()
        return None

    @staticmethod
    def is_held(path: str) -> bool:
        """Tell whether any process, this one included, holds the lock exclusively."""
        try:
            with open(path, "rb") as file:
                return not _try_flock(file.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    def check(self) -> None:
        """Raise Unavailable if the lock's file was deleted, since the next process would make another."""
        if file_identity(self._path) != file_identity(self._descriptor):
            raise Unavailable(f"{self._path} was deleted")

    def release(self) -> None:
        os.close(self._descriptor)


class AdvisoryLock:
    """A session-level advisory lock of PostgreSQL, on a connection of its own."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @classmethod
    def try_acquire(cls, connection: Any, name: str, *, shared: bool) -> "AdvisoryLock | None":
        """Take the lock on this connection, which is closed when the lock is refused or released."""
        function = "pg_try_advisory_lock_shared" if shared else "pg_try_advisory_lock"
        query, acquired = f"SELECT {function}(hashtext('cronbeat'), hashtext(%s))", False
        try:
            acquired = connection.execute(query, (name,)).fetchone()[0]
        finally:
            if not acquired:
                connection.close()
        return cls(connection) if acquired else None

    @staticmethod
    def is_held(connection: Any, name: str) -> bool:
        """Tell whether any session holds the lock, shared or not."""
        query = """SELECT EXISTS (
            SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND classid = hashtext('cronbeat')::oid AND objid = hashtext(%s)::oid)"""
        return bool(connection.execute(query, (name,)).fetchone()[0])

    def check(self) -> None:
        self._ask("SELECT 1")

    def release(self) -> None:
        """Unlock first: closing alone frees the lock only once the server has noticed."""
        try:
            self._ask("SELECT pg_advisory_unlock_all()")
        except Unavailable:
            pass  # the session is gone, and the lock with it
        finally:
            self._connection.close()

    def _ask(self, query: str) -> None:
        try:
            self._connection.execute(query)
        except Exception as error:
            raise Unavailable(error) from error


def file_identity(file: str | int | os.PathLike[str]) -> tuple[int, int] | None:
    """Return the device and inode of a path or descriptor, or None if there is no such file."""
    try:
        found = os.stat(file)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def _try_flock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
