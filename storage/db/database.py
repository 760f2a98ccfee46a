"""The connection, and the one write transaction that a process has open at a time."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

import peewee

from storage.db.dialects import Dialect, dialect_for
from storage.db.errors import Unavailable, is_outage
from storage.db.locks import Lock, LockName
from storage.db.postgres import reused_cursor

T = TypeVar("T")

db = peewee.DatabaseProxy()
_write_lock = threading.Lock()
_dialect: Dialect


class _ThreadTransaction(threading.local):
    """This thread's open transaction, and what it has yet to do. The defaults hold outside one."""

    after_commit: list[Callable[[], object]] | None = None
    before_commit: dict[object, Callable[[], object]]
    connection: Any = None


_open = _ThreadTransaction()


def connect(url: str, lease: float) -> None:
    """Choose this process's database. Each thread opens a connection at its first query."""
    global _dialect
    _dialect = dialect_for(url, lease)
    db.initialize(_dialect.database)


def dialect() -> Dialect:
    return _dialect


def disconnect() -> None:
    """Close this thread's connection. The next query opens another."""
    with suppress(peewee.PeeweeException):
        _dialect.database.close()


@contextmanager
def guarded() -> Iterator[None]:
    """Turn the drivers' many ways of failing into Unavailable."""
    try:
        yield
    except Exception as error:
        if not is_outage(error):
            raise
        if _dialect.is_server and _open.after_commit is None:
            disconnect()
        raise Unavailable(error) from error


def read(query: Callable[[], T]) -> T:
    """Run reads outside a transaction. A second try covers a connection that a server restart has ended."""
    with suppress(Unavailable), guarded():
        return query()
    with guarded():
        return query()


@contextmanager
def transaction(lock_timeout: float = 10, *, shared: bool = False, durable: bool = True) -> Iterator[None]:
    """Write all or nothing. Inside another transaction, an exception undoes only this part.

    `shared` is for a worker's short commit, which several machines may make at the same time. Without
    `durable`, the commit need not wait for the disk: that is for what can be redone after a power cut.
    """
    if _open.after_commit is not None:
        yield from _savepoint(_open.after_commit)
        return
    if not _write_lock.acquire(timeout=lock_timeout):
        # With a server, the thread that has the lock may hang on a connection that was cut.
        raise Unavailable("database is locked" + (", or does not answer" if _dialect.is_server else ""))
    after_commit: list[Callable[[], object]] = []
    try:
        if _dialect.is_server:
            read(lambda: _dialect.begin(lock_timeout, shared=shared, durable=durable))
        with guarded():
            if not _dialect.is_server:
                _dialect.begin(lock_timeout, shared=shared, durable=durable)
            connection = _open.connection = _dialect.database.connection()
            _open.after_commit, _open.before_commit = after_commit, {}
            try:
                yield
                for action in _open.before_commit.values():
                    action()
                if not shared:  # a worker follows these with a full commit within a moment
                    _dialect.check_in_place()
                connection.commit()
            except BaseException:
                with suppress(Exception):  # the connection may be gone
                    connection.rollback()
                raise
            finally:
                _open.after_commit = _open.connection = None
    finally:
        _write_lock.release()
    for action in after_commit:
        action()


def _savepoint(after_commit: list[Callable[[], object]]) -> Iterator[None]:
    kept = len(after_commit)
    with guarded():
        execute("SAVEPOINT part")
        try:
            yield
        except Exception as error:
            if isinstance(error, Unavailable) or is_outage(error):
                raise  # the whole transaction is lost, and the database may have undone it already
            del after_commit[kept:]
            execute("ROLLBACK TO part")
            execute("RELEASE part")
            raise
        execute("RELEASE part")


def on_commit(action: Callable[[], object]) -> None:
    """Do this once the open transaction is stored, or now if there is none."""
    if _open.after_commit is None:
        action()
    else:
        _open.after_commit.append(action)


def before_commit(key: object, action: Callable[[], object]) -> None:
    """Do this once, at the end of the open transaction, however often it is asked for."""
    _open.before_commit[key] = action


def execute(sql: str, params: Sequence[Any] = ()) -> Any:
    """Run SQL with `?` for its parameters. It is for hot paths: it takes a third of the builder's time."""
    connection = _open.connection or _dialect.database.connection()
    return connection.execute(sql if _dialect.mark == "?" else _with_placeholders(sql, _dialect.mark), params)


def execute_hot(sql: str, params: Sequence[Any]) -> Any:
    """Like `execute`, for what every item needs. Read the result before this thread runs the SQL again."""
    connection = _open.connection or _dialect.database.connection()
    if not _dialect.is_server:
        return connection.execute(sql, params)
    return reused_cursor(connection, sql).execute(_with_placeholders(sql, _dialect.mark), params)


@lru_cache(256)
def _with_placeholders(sql: str, mark: str) -> str:
    return sql.replace("?", mark)


def marks(values: Sequence[object]) -> str:
    """Return one `?` for each value, for an `IN (…)`."""
    return ",".join("?" * len(values))


def try_lock(name: LockName, *, shared: bool = False) -> Lock | None:
    """Acquire a lock between processes, or return None if another process stands in the way."""
    with guarded():
        return _dialect.try_lock(name, shared=shared)


def is_locked(name: LockName) -> bool:
    """Tell whether some process holds this lock. With SQLite, only an exclusive holder is seen."""
    return _dialect.is_locked(name)
