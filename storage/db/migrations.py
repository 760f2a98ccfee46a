"""Opens a database, and brings one from an earlier release up to date."""

import time
from collections.abc import Callable
from pathlib import Path

from storage import key_values, models, outbox, people  # noqa: F401 - importing them defines the tables
from storage.db import database
from storage.db.errors import Unusable
from storage.db.signals import TOPICS
from storage.db.table import Table

TABLES = Table.__subclasses__()

# An empty database is made straight from the models. When a model changes, add the step that takes the last
# released format to the new one, with `playhouse.migrate`. Format N has had the first N - 1 of them.
MIGRATIONS: list[Callable[[], None]] = []


def open_database(url: str, *, backups: Path, lease: float = 15) -> None:
    """Raises Unusable or Unavailable, and has then changed nothing."""
    database.connect(url, lease)
    current = len(MIGRATIONS) + 1
    found = database.read(stored_format)
    if found == current:
        return
    if found > current:
        raise Unusable("newer", found=found, known=current)
    if found:
        with database.guarded():
            database.dialect().keep_copy(backups, f"format-{found}-{time.strftime('%Y%m%d-%H%M%S')}")
    with database.transaction():
        if found := stored_format():  # read again: another process may have been first
            for migrate in MIGRATIONS[found - 1 :]:
                migrate()
        else:
            database.db.create_tables(TABLES)
            models.Signal.insert_many([{"topic": topic} for topic in TOPICS]).execute()
        key_values.remember("format", current)


def stored_format() -> int:
    """0 for an empty database."""
    present = set(database.db.get_tables())
    if "fact" in present:
        return int(key_values.recall("format", 0))
    if taken := sorted({table._meta.table_name for table in TABLES} & present):
        raise Unusable("foreign", tables=taken)
    return 0
