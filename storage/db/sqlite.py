"""The SQLite dialect. `postgres.py` has the same attributes and methods."""

import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import chain, compress, cycle
from pathlib import Path
from typing import Any

import peewee

from storage.db.errors import Gone, Unusable
from storage.db.locks import FileLock, Lock, LockName, file_identity

_ROWS_AT_ONCE = 32


class _CheckedSqliteDatabase(peewee.SqliteDatabase):
    """Runs a check before each new connection, so that none opens a file that has replaced ours."""

    check: Callable[[], None]

    def _connect(self) -> Any:
        self.check()
        return super()._connect()  # type: ignore[misc]


class _LastBegin(threading.local):
    """The settings that this thread's SQLite connection has from its last transaction."""

    connection: Any = None
    lock_timeout: float | None = None
    durable = True


class Sqlite:
    """One file, for the processes of one machine."""

    is_server = False  # so no other machine can take over our items
    mark = "?"
    one_of = "IN ({})"
    in_list = "IN (SELECT value FROM json_each(?))"  # any number of IDs, as one JSON array
    greatest = "max"
    position = "instr"  # of its second argument in its first, or 0

    def __init__(self, path: str) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise Unusable("old_sqlite", version=sqlite3.sqlite_version)
        self.path = Path(path)
        if not self.path.exists():
            if self.is_locked(LockName.SERVICE):
                raise Gone(path)  # an empty one in its place would hide the loss
            try:
                self.path.touch(0o600)  # SQLite gives its side files the mode of the main one
            except OSError as error:  # such as a link to a disk that is not mounted
                raise Unusable("file", file=str(self.path.resolve()), why=error.strerror) from None
        self._identity = file_identity(path)
        self._last_begin = _LastBegin()
        pragmas = {"journal_mode": "wal", "synchronous": "full", "journal_size_limit": 64 << 20}
        pragmas["temp_store"] = "memory"  # or a large savepoint is journalled to a file
        # In its default mode, SQLite makes an empty file if ours goes between the check and the opening.
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        database = _CheckedSqliteDatabase(uri, uri=True, pragmas=pragmas, timeout=5, cached_statements=512)
        database.check = self.check_in_place
        self.database: peewee.Database = database

    def check_in_place(self) -> None:
        """Raise Gone if the file was deleted or replaced. SQLite would go on writing to the nameless one."""
        if file_identity(self.path) != self._identity:
            raise Gone(str(self.path))

    def check_own_session(self) -> None:
        """Do nothing, since every SQLite connection is a session of its own."""

    def begin(self, lock_timeout: float, *, shared: bool, durable: bool) -> None:
        connection, last = self.database.connection(), self._last_begin
        # A pragma is compiled afresh each time, so it is sent only when its value changes.
        if last.connection is not connection:
            last.connection, last.lock_timeout, last.durable = connection, None, True
        if last.lock_timeout != lock_timeout:
            connection.execute(f"PRAGMA busy_timeout = {int(lock_timeout * 1000)}")
            last.lock_timeout = lock_timeout
        if last.durable != durable:
            connection.execute(f"PRAGMA synchronous = {'full' if durable else 'normal'}")
            last.durable = durable
        connection.execute("BEGIN IMMEDIATE")

    def lease_clock(self) -> float:
        return time.time()

    def notify(self) -> None:
        """Do nothing: other processes poll the `signal` table."""

    def wait_for_signal(self, stop: threading.Event) -> None:
        stop.wait(0.25)

    def insert(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
        """Insert the rows, many to a statement, since this thread must wait for the GIL after each one."""
        # sqlite3 takes several times as long to bind None as any other value.
        filled = [column.count(None) < len(rows) for column in zip(*rows, strict=True)]
        row, width = f"({','.join('?' if each else 'NULL' for each in filled)})", sum(filled)
        values = list(compress(chain.from_iterable(rows), cycle(filled)))
        for at in range(0, len(rows), _ROWS_AT_ONCE):
            some = values[at * width : (at + _ROWS_AT_ONCE) * width]
            marks = ",".join([row] * (len(some) // width))
            # OR FAIL spares the statement a journal of its own. After an error the transaction is undone.
            self.database.connection().execute(
                f"INSERT OR FAIL INTO {table} ({columns}) VALUES {marks}", some
            )

    def next_ids(self, table: str, count: int) -> Sequence[int]:
        last = self.last_id(table)
        return range(last + 1, last + 1 + count)

    def last_id(self, table: str) -> int:
        query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?"
        return int(self.database.connection().execute(query, (table,)).fetchone()[0])

    def continue_ids(self, table: str, last: int) -> None:
        self.database.execute_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        self.database.execute_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))

    def begin_snapshot(self) -> None:
        self.database.execute_sql("BEGIN")

    def stream(self, query: str) -> Any:
        return self.database.execute_sql(query)

    def keep_copy(self, folder: Path, name: str) -> None:
        """Copy the database as it is, whatever its format, to a file in the folder."""
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / f"{name}.db").touch(0o600)
        with closing(sqlite3.connect(folder / f"{name}.db")) as copy:
            self.database.connection().backup(copy)

    def try_lock(self, name: LockName, *, shared: bool) -> Lock | None:
        return FileLock.try_acquire(f"{self.path}.{name}.lock", shared=shared)

    def is_locked(self, name: LockName) -> bool:
        return FileLock.is_held(f"{self.path}.{name}.lock")
