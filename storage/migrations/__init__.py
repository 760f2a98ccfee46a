"""Opens a database, and brings one from an earlier release up to date."""

from datetime import UTC, datetime
from pathlib import Path

from storage import (  # noqa: F401
    approvals,
    conversations,
    discarded_folders,
    key_values,
    logins,
    measurements,
    models,
    outbox,
    people,
    retention,
)
from storage.db import database
from storage.db.errors import Unusable
from storage.db.signals import TOPICS
from storage.db.table import Table
from storage.migrations import format_2

TABLES = Table.__subclasses__()  # importing a module above defines its tables

# One module for each format after the first. Tables, indexes and columns that the models have gained are
# added without it, so a new column must be nullable or have a default in the database. The module has:
#   reshape()     renames what exists; it runs before anything is added
#   move_data()   fills what was added, and drops what that replaces
MIGRATIONS = [format_2]


def open_database(url: str, *, backups: Path, lease: float = 15) -> None:
    """Connect, and create or migrate the tables. A migration is one transaction, after a backup.

    Raises Unusable or Unavailable, and has then changed nothing.
    """
    database.connect(url, lease)
    current = len(MIGRATIONS) + 1
    found = database.read(stored_format)
    if found == current:
        return
    if found > current:
        raise Unusable("newer", found=found, known=current)
    if found:
        with database.guarded():
            # With microseconds, since a start that follows a crash can fall in the same second.
            database.dialect().keep_copy(
                backups, f"format-{found}-{datetime.now(UTC).astimezone():%Y%m%d-%H%M%S-%f}"
            )
    with database.transaction():
        found = stored_format()  # again, because another process may have been first
        if found:
            _migrate(found)
        else:
            database.db.create_tables(TABLES)
        topics = [{"topic": topic} for topic in TOPICS]
        models.Signal.insert_many(topics).on_conflict_ignore().execute()
        key_values.put("format", current)


def stored_format() -> int:
    """Return the number of the database's format, or 0 if it is empty."""
    present = set(database.db.get_tables())
    if "fact" in present:
        return int(key_values.get("format", 0))
    if taken := sorted({table._meta.table_name for table in TABLES} & present):
        raise Unusable("foreign", tables=taken)
    return 0


def _migrate(found: int) -> None:
    pending = MIGRATIONS[found - 1 :]
    for migration in pending:
        migration.reshape()
    _add_missing_columns()
    database.db.create_tables(TABLES)  # only the tables and indexes that are missing
    for migration in pending:
        migration.move_data()


def _add_missing_columns() -> None:
    stored_tables = database.db.get_tables()
    for table in TABLES:
        name = table._meta.table_name
        if name not in stored_tables:
            continue
        present = {column.name for column in database.db.get_columns(name)}
        for field in table._meta.sorted_fields:
            if field.column_name not in present:
                context = database.db.get_sql_context()
                definition, _ = context.sql(field.ddl(context)).query()
                database.execute(f'ALTER TABLE "{name}" ADD COLUMN {definition}')
