"""The PostgreSQL dialect. `sqlite.py` has the same attributes and methods."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import peewee

from storage.db.errors import Gone, Unusable
from storage.db.locks import AdvisoryLock, Lock, LockName

_CONNECTION: dict[str, Any] = {
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "client_encoding": "utf8",
}
# A plan that was made while a table was empty must not scan it once it has a million rows.
_PLANNER = dict.fromkeys(
    ("enable_seqscan", "enable_bitmapscan", "enable_mergejoin", "enable_hashjoin", "jit"), "off"
)
_LOCK_SILENCE = 15_000  # milliseconds, after which the server frees the locks of a machine that is gone


def _ended_after_silence(milliseconds: int) -> dict[str, int]:
    """Return the settings with which the server ends a session whose machine no longer answers.

    Its idle timeouts miss a session that waits for the rest of a statement or of its rows, and TCP by
    itself gives that one two hours.
    """
    seconds = milliseconds // 1000
    return {
        "tcp_keepalives_idle": max(seconds // 2, 1),
        "tcp_keepalives_interval": 1,
        "tcp_keepalives_count": min(max(seconds // 2, 1), 100),  # for a server without the next one
        "tcp_user_timeout": milliseconds,
    }


@lru_cache(64)
def reused_cursor(connection: Any, sql: str) -> Any:
    """Return the same cursor each time for this statement, since psycopg then keeps its type converters."""
    return connection.cursor()


class _PreparedPostgresDatabase(peewee.PostgresqlDatabase):
    """Gets its connections from a function of ours, which sets up each session."""

    open_session: Callable[[], Any]
    _lock: AbstractContextManager[object]

    def _connect(self) -> Any:
        return self.open_session()


class Postgres:
    """A server, which several machines can share."""

    is_server = True
    mark = "%s"
    one_of = "= ANY(ARRAY({} FOR UPDATE SKIP LOCKED))"  # ARRAY makes the planner run it exactly once
    in_list = "= ANY(CAST(translate(?, '[]', '{}') AS bigint[]))"
    greatest = "greatest"
    position = "pg_catalog.position"

    def __init__(self, url: str, lease: float) -> None:
        try:
            import psycopg  # noqa: F401
        except ImportError:
            raise Unusable("no_psycopg") from None
        self._url, self._lease = url, lease
        self._had_tables = False
        self._listener: Any = None
        database = _PreparedPostgresDatabase(
            url.replace("postgres://", "postgresql://", 1), prefer_psycopg3=True
        )
        database.open_session = self._open_session
        # peewee holds this while a thread connects or closes, though each has a connection of its own. In an
        # outage all would wait out one another's timeouts, and the alert with them.
        database._lock = nullcontext()
        self.database: peewee.Database = database

    def _connect(self, settings: Mapping[str, object]) -> Any:
        """Open a connection, and then send its settings: PgBouncer refuses them as start-up options."""
        import psycopg

        connection = psycopg.connect(self._url, autocommit=True, **_CONNECTION)
        try:
            connection.execute("; ".join(f"SET {name} = {value}" for name, value in settings.items()))
        except Exception:
            connection.close()
            raise
        return connection

    def _open_session(self) -> Any:
        """Open a connection for queries. Raises Gone if our tables were there before, and are no more."""
        # A frozen or cut-off process must let go of the write lock well before the others' leases run out.
        idle_limit = int(max(self._lease / 3, 1) * 1000)
        limits = {**_ended_after_silence(idle_limit), "idle_in_transaction_session_timeout": idle_limit}
        connection = self._connect({**_PLANNER, **limits, "lock_timeout": int(self._lease * 1000)})
        has_tables = connection.execute("SELECT to_regclass('fact') IS NOT NULL").fetchone()[0]
        if self._had_tables and not has_tables:
            name = connection.info.dbname
            connection.close()
            raise Gone(name)
        self._had_tables = has_tables
        return connection

    def check_in_place(self) -> None:
        """Do nothing: dropping a database ends its sessions, and each new one looks for our tables."""

    def check_own_session(self) -> None:
        """Refuse a pooler in transaction mode, where locks and LISTEN would stay with a lent session.

        Such a pooler gives two idle connections the same session, or one connection different ones.
        """
        with closing(self._connect(_PLANNER)) as one, closing(self._connect(_PLANNER)) as other:
            sessions = [
                connection.execute("SELECT pg_backend_pid()").fetchone()[0]
                for connection in (one, other, other, one)
            ]
        if sessions[0] == sessions[1] or sessions != sessions[::-1]:
            raise Unusable("transaction_pooling")

    def begin(self, lock_timeout: float, *, shared: bool, durable: bool) -> None:
        # Every commit is durable here, since attempts outlive a crash of the server.
        # One writer at a time, as in SQLite, so that each state change is written only once. The hot path,
        # which swaps a finished item for the next, shares the lock and relies on SKIP LOCKED.
        lock = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        # The session waits for a lease, and no caller for less.
        wait = f" SET LOCAL lock_timeout = {int(lock_timeout * 1000)};" if lock_timeout > self._lease else ""
        query = f"BEGIN;{wait} SELECT {lock}(hashtext('cronbeat'))"
        reused_cursor(self.database.connection(), query).execute(query, prepare=False)

    def lease_clock(self) -> float:
        return float(self.database.execute_sql("SELECT extract(epoch FROM clock_timestamp())").fetchone()[0])

    def notify(self) -> None:
        self.database.execute_sql("NOTIFY cronbeat")

    def wait_for_signal(self, stop: threading.Event) -> None:
        connection = self.database.connection()
        if connection is not self._listener:
            connection.execute("LISTEN cronbeat")
            self._listener = connection
        else:
            list(connection.notifies(timeout=1, stop_after=1))

    def insert(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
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
        """Copy the tables as they are, whatever their format, to a new schema of this name."""
        with self.database.atomic():
            self.database.execute_sql(f'CREATE SCHEMA "{name}"')
            for table in self.database.get_tables():
                self.database.execute_sql(f'CREATE TABLE "{name}"."{table}" AS TABLE "{table}"')

    def try_lock(self, name: LockName, *, shared: bool) -> Lock | None:
        """Take an advisory lock on a connection of its own, or return None if another process has it.

        The server frees the locks of a machine that is gone, and the leader's also if it is frozen.
        """
        idle_limit = int(max(self._lease, 3) * 1000) if name is LockName.LEADER else 0
        connection = self._connect(
            {**_ended_after_silence(_LOCK_SILENCE), "idle_session_timeout": idle_limit}
        )
        return AdvisoryLock.try_acquire(connection, name.value, shared=shared)

    def is_locked(self, name: LockName) -> bool:
        return AdvisoryLock.is_held(self.database.connection(), name.value)
