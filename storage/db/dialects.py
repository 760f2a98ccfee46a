"""Chooses the dialect for a URL. All that differs between SQLite and PostgreSQL is in a dialect."""

from storage.db.postgres import Postgres
from storage.db.sqlite import Sqlite

Dialect = Sqlite | Postgres


def dialect_for(url: str, lease: float) -> Dialect:
    if url.startswith(("postgresql://", "postgres://")):
        return Postgres(url, lease)
    return Sqlite(url)
