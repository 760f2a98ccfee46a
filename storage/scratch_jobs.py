"""Adds many jobs in a scratch database, so that the write lock is needed only to store their rows."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from storage import migrations
from storage.backup import copy_table
from storage.db import database, signals
from storage.db.table import Table
from storage.models import Dependency, FormerName, Job, JobChat

Row = tuple[Any, ...]


@dataclass
class Additions:
    """What adding some jobs did to the scratch database."""

    jobs_version: int  # how often the jobs had changed when they were copied
    new_rows: dict[type[Table], list[Row]] = field(default_factory=dict)
    # Of followers that were there before, and have been tied to a new job. `new_rows` has what replaces them.
    old_dependencies: set[Row] = field(default_factory=set)


@contextmanager
def on_a_copy(url: str, lease: float) -> Iterator[Additions]:
    """During the block, give this process a scratch database that has the jobs and nothing else.

    The block may add jobs and change those that it added. The result is filled in when it ends. `url` is the
    open database's, to go back to.
    """
    source, additions = database.dialect(), Additions(database.read(signals.counts)["jobs"])
    with tempfile.TemporaryDirectory(prefix="cronbeat-") as scratch:
        try:
            migrations.open_database(os.path.join(scratch, "jobs.db"), backups=Path(scratch))
            with database.transaction(), closing(source.database):
                source.begin_snapshot()
                for table in (Job, FormerName, Dependency):
                    copy_table(table, source, database.dialect())
            last_id, before = database.dialect().last_id("job"), set(_rows(Dependency))
            yield additions
            after = set(_rows(Dependency))
            additions.old_dependencies = before - after
            additions.new_rows = {
                Job: _rows(Job, "id > ?", last_id),
                JobChat: _rows(JobChat, "job_id > ?", last_id),
                Dependency: list(after - before),
            }
        finally:
            database.disconnect()
            database.connect(url, lease)


def store(additions: Additions) -> bool:
    """Store the additions in the open transaction, unless what they rest on has changed since the copy.

    Returns whether it did. If no job has changed, the new jobs' names and IDs are still free.
    """
    if signals.counts()["jobs"] != additions.jobs_version:
        return False
    # A leader's ending changes these rows with no signal. Each starts with its primary key.
    by_key = "follower_id = ? AND leader_key = ?"
    if any(_rows(Dependency, by_key, *row[:2]) != [row] for row in additions.old_dependencies):
        return False
    for row in additions.old_dependencies:
        database.execute(f"DELETE FROM dependency WHERE {by_key}", row[:2])
    dialect = database.dialect()
    for table, rows in additions.new_rows.items():
        dialect.insert(table._meta.table_name, _columns(table), rows)
    if ids := [row[0] for row in additions.new_rows[Job]]:
        dialect.continue_ids("job", max(*ids, dialect.last_id("job")))
        signals.announce("jobs")
    return True


def _rows(table: type[Table], condition: str = "TRUE", *values: object) -> list[Row]:
    query = f"SELECT {_columns(table)} FROM {table._meta.table_name} WHERE {condition}"
    return list(database.execute(query, values).fetchall())


def _columns(table: type[Table]) -> str:
    return ", ".join(f'"{each.column_name}"' for each in table._meta.sorted_fields)
