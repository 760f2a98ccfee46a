"""All that differs between SQLite and PostgreSQL."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import chain, compress, cycle
from pathlib import Path
from typing import Any

import peewee

from storage.db.errors import Unavailable, Unusable

Rows = Sequence[Sequence[Any]]
_ROWS_AT_ONCE = 32


class Sqlite:
    shared = False  # no other machine can take over our items
    mark = "?"
    one_of = "IN ({})"
    in_list = "IN (SELECT value FROM json_each(?))"  # any number of IDs, as one JSON array
    greatest = "max"

    def __init__(self, path: str) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise Unusable("old_sqlite", version=sqlite3.sqlite_version)
        self.path = Path(path)
        # SQLite gives its side files the mode of the main one.
        if not self.path.exists():
            self.path.touch(0o600)
        pragmas = {"journal_mode": "wal", "synchronous": "full", "journal_size_limit": 64 << 20}
        pragmas["temp_store"] = "memory"  # or a large savepoint is journalled to a file
        self.database: peewee.Database = peewee.SqliteDatabase(
            path, pragmas=pragmas, timeout=5, cached_statements=512
        )

    def begin(self, lock_timeout: float, *, shared: bool) -> None:
        connection = self.database.connection()
        connection.execute(f"PRAGMA busy_timeout = {int(lock_timeout * 1000)}")
        connection.execute("BEGIN IMMEDIATE")

    def lease_clock(self) -> float:
        return time.time()

    def notify(self) -> None:
        """Other processes find out at their next look."""

    def wait_for_news(self, stop: threading.Event) -> None:
        stop.wait(0.25)

    def insert(self, table: str, columns: str, rows: Rows) -> None:
        """Many rows to a statement: after each, this thread must win the interpreter back from the others."""
        # sqlite3 takes several times as long to bind None as any other value.
        filled = [column.count(None) < len(rows) for column in zip(*rows, strict=True)]
        row, width = f"({','.join('?' if each else 'NULL' for each in filled)})", sum(filled)
        values = list(compress(chain.from_iterable(rows), cycle(filled)))
        for at in range(0, len(rows), _ROWS_AT_ONCE):
            some = values[at * width : (at + _ROWS_AT_ONCE) * width]
            marks = ",".join([row] * (len(some) // width))
            self.database.connection().execute(f"INSERT INTO {table} ({columns}) VALUES {marks}", some)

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
        """As it is, whatever its format."""
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / f"{name}.db").touch(0o600)
        with closing(sqlite3.connect(folder / f"{name}.db")) as copy:
            self.database.connection().backup(copy)

    def take(self, duty: str) -> "LeaderLock | None":
        file = os.open(f"{self.path}.{duty}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(file)
            return None
        return LeaderLock(check=lambda: None, release=lambda: os.close(file))


class Postgres:
    shared = True
    mark = "%s"
    one_of = "= ANY(ARRAY({} FOR UPDATE SKIP LOCKED))"  # ARRAY makes the planner run it exactly once
    in_list = "= ANY(CAST(translate(?, '[]', '{}') AS bigint[]))"
    greatest = "greatest"

    def __init__(self, url: str, lease: float) -> None:
        try:
            import psycopg
        except ImportError:
            raise Unusable("no_psycopg") from None
        self._lease = lease
        self._connect: Callable[..., Any] = lambda **more: psycopg.connect(
            url, autocommit=True, **self._params | more
        )
        self._params: dict[str, Any] = {
            "connect_timeout": 5,
            "tcp_user_timeout": 10_000,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
            "client_encoding": "utf8",
            # A frozen process must let go of the write lock well before the others' leases run out.
            # And a plan made while a table was empty must not scan it once it has a million rows.
            "options": f"-c idle_in_transaction_session_timeout={int(max(lease / 3, 1) * 1000)}"
            " -c enable_seqscan=off -c enable_bitmapscan=off -c enable_mergejoin=off -c enable_hashjoin=off"
            " -c jit=off",
        }
        self.database: peewee.Database = peewee.PostgresqlDatabase(
            url.replace("postgres://", "postgresql://", 1), prefer_psycopg3=True, **self._params
        )
        self._listener: Any = None

    def begin(self, lock_timeout: float, *, shared: bool) -> None:
        # One writer at a time, as in SQLite, so that each state change is written only once. The hot path,
        # which swaps a finished item for the next, shares the lock and relies on SKIP LOCKED.
        lock = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        wait = int(max(lock_timeout, self._lease) * 1000)
        self.database.connection().execute(
            f"BEGIN; SET LOCAL lock_timeout = {wait}; SELECT {lock}(hashtext('cronbeat'))", prepare=False
        )

    def lease_clock(self) -> float:
        return float(self.database.execute_sql("SELECT extract(epoch FROM clock_timestamp())").fetchone()[0])

    def notify(self) -> None:
        self.database.execute_sql("NOTIFY cronbeat")

    def wait_for_news(self, stop: threading.Event) -> None:
        connection = self.database.connection()
        if connection is not self._listener:
            connection.execute("LISTEN cronbeat")
            self._listener = connection
        else:
            list(connection.notifies(timeout=1, stop_after=1))

    def insert(self, table: str, columns: str, rows: Rows) -> None:
        if not rows:
            return
        with self.database.connection().cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def next_ids(self, table: str, count: int) -> Sequence[int]:
        query = "SELECT nextval(pg_get_serial_sequence(%s, 'id')) FROM generate_series(1, %s)"
        return [row[0] for row in self.database.execute_sql(query, (table, count))]

    def continue_ids(self, table: str, last: int) -> None:
        self.database.execute_sql("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", (table, last))

    def last_id(self, table: str) -> int:
        query = "SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence(%s, 'id')), 0)"
        return int(self.database.execute_sql(query, (table,)).fetchone()[0])

    def begin_snapshot(self) -> None:
        self.database.execute_sql("BEGIN ISOLATION LEVEL REPEATABLE READ")
        self.database.execute_sql("SET LOCAL idle_in_transaction_session_timeout = 0")

    def stream(self, query: str) -> Any:
        return self.database.connection().cursor(name=f"rows_{os.urandom(4).hex()}").execute(query)

    def keep_copy(self, folder: Path, name: str) -> None:
        """As it is, whatever its format: in a schema of that name, beside the tables themselves."""
        with self.database.atomic():
            self.database.execute_sql(f'CREATE SCHEMA "{name}"')
            for table in self.database.get_tables():
                self.database.execute_sql(f'CREATE TABLE "{name}"."{table}" AS TABLE "{table}"')

    def take(self, duty: str) -> "LeaderLock | None":
        # The server ends the session of a holder that stops checking in, which frees the lock for a standby.
        connection = self._connect(options=f"-c idle_session_timeout={int(max(self._lease, 3) * 1000)}")
        if not connection.execute("SELECT pg_try_advisory_lock(hashtext(%s))", (duty,)).fetchall()[0][0]:
            connection.close()
            return None

        def check() -> None:
            try:
                connection.execute("SELECT 1")
            except Exception as error:
                raise Unavailable(error) from error

        return LeaderLock(check, connection.close)


class LeaderLock:
    """Something that only one process may do at a time. It ends with the process."""

    def __init__(self, check: Callable[[], None], release: Callable[[], None]) -> None:
        self.check = check  # call it every second; raises Unavailable once the duty is lost
        self.release = release


def dialect_for(url: str, lease: float) -> Sqlite | Postgres:
    if url.startswith(("postgresql://", "postgres://")):
        return Postgres(url, lease)
    return Sqlite(url.removeprefix("sqlite:///"))
