"""Whole copies of a database: backups, restores, and the move to PostgreSQL."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from storage import migrations
from storage.db import database
from storage.db.dialects import Dialect, dialect_for
from storage.db.errors import Unavailable, Unusable
from storage.db.table import Id
from storage.migrations import TABLES

_CHUNK = 5000


def back_up(path: Path) -> dict[str, int]:
    """Write the open database to a new SQLite file, while others go on using it. Counts the rows."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as scratch:
        counts = copy_to(os.path.join(scratch, path.name))
        os.replace(os.path.join(scratch, path.name), path)
    return counts


def copy_to(url: str, *, replace: bool = False) -> dict[str, int]:
    """Copy the open database, as of one moment, in one transaction, and check the counts."""
    source, target = database.dialect(), dialect_for(url, lease=3600)
    try:
        with database.guarded(), target.database.bind_ctx(TABLES), target.database.atomic():
            if replace:
                target.database.drop_tables(TABLES)
            elif taken := {table._meta.table_name for table in TABLES} & set(target.database.get_tables()):
                raise Unusable("not_empty", tables=sorted(taken)[:3])
            target.database.create_tables(TABLES)
            source.begin_snapshot()
            return {table._meta.table_name: copy_table(table, source, target) for table in TABLES}
    finally:
        source.database.close()
        target.database.close()


def restore(backup: Path, url: str, backups: Path) -> dict[str, int]:
    """Put a backup in place of the database, which may be broken or newer, and is kept as a copy."""
    name = f"replaced-{time.strftime('%Y%m%d-%H%M%S')}"
    backups.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=backups) as scratch:
        trial = shutil.copyfile(backup, os.path.join(scratch, "trial.db"))
        database.connect(trial, lease=15)
        if not _is_whole():
            raise Unusable("no_backup", file=str(backup))
        migrations.open_database(trial, backups=Path(scratch))
        target = dialect_for(url, lease=3600)
        _skip_used_ids(target)
        if target.is_server:
            with database.guarded():
                target.keep_copy(backups, name)
                target.database.close()
            return copy_to(url, replace=True)
        counts = back_up(Path(scratch, "whole.db"))
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                shutil.move(url + suffix, backups / f"{name}.db{suffix}")
        shutil.move(Path(scratch, "whole.db"), url)
        return counts


def _is_whole() -> bool:
    """Tell whether the open SQLite file is undamaged, and is one of ours."""
    with suppress(Unavailable), database.guarded():
        sound = database.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        return sound and bool(migrations.stored_format())
    return False


def _skip_used_ids(replaced: Dialect) -> None:
    """Make the backup's task and alert IDs go on after those of the database that it replaces.

    Otherwise the buttons of an alert from after the backup would act on another task.
    """
    ours = database.dialect()
    with suppress(Exception):  # it may be broken, or empty
        for table in ("task", "message"):
            ours.continue_ids(table, max(ours.last_id(table), replaced.last_id(table)))
    replaced.database.close()


def copy_table(table: type, source: Dialect, target: Dialect) -> int:
    """Copy a table's rows into an empty one of another database, and return how many there are."""
    meta = table._meta  # type: ignore[attr-defined]
    name, columns = f'"{meta.table_name}"', ", ".join(f'"{column}"' for column in meta.columns)
    rows = source.stream(f"SELECT {columns} FROM {name}")
    while chunk := rows.fetchmany(_CHUNK):
        target.insert(name, columns, chunk)
    rows.close()
    if isinstance(meta.primary_key, Id) and (last := source.last_id(meta.table_name)):
        target.continue_ids(meta.table_name, last)
    had, has = (
        each.database.execute_sql(f"SELECT count(*) FROM {name}").fetchone()[0] for each in (source, target)
    )
    if had != has:
        raise Unusable("miscount", table=meta.table_name, had=had, has=has)
    return int(has)
