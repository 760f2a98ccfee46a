"""Format 1 is migrated on both databases, after a backup, and a crash on the way loses nothing."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from storage import dependencies, jobs, key_values
from storage.db import database
from storage.migrations import open_database
from storage.models import Item
from tests.storage.make_released import FOLDER, HOME, fill_home, replace_everywhere

CRASH = """
import os, pathlib, sys
from storage import key_values, migrations
key_values.put = lambda *_: os._exit(9)  # the last thing that a migration does
migrations.open_database(sys.argv[1], backups=pathlib.Path(sys.argv[2]))
"""


@pytest.fixture
def format_1(database_url, service):
    """The address of a database of format 1, with a task in mid-batch and an alert undelivered."""
    fill_home(service)
    path = shutil.copy(FOLDER / "format-1.db", service.home / "cronbeat.db")
    replace_everywhere(path, HOME, str(service.home))
    if not database_url:
        return str(path)
    load_into_postgres(path, database_url)
    path.unlink()
    service.env["CRONBEAT_DATABASE_URL"] = database_url
    return database_url


def load_into_postgres(path, url):
    import psycopg

    with psycopg.connect(url) as target, closing(sqlite3.connect(path)) as source:
        target.execute((FOLDER / "format-1.postgres.sql").read_text())
        for (table,) in target.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        ).fetchall():
            rows = source.execute(f'SELECT * FROM "{table}"')
            columns = ", ".join(f'"{column[0]}"' for column in rows.description)
            with target.cursor().copy(f'COPY "{table}" ({columns}) FROM STDIN') as copy:
                for row in rows:
                    copy.write_row(row)
        for table, last in source.execute("SELECT name, seq FROM sqlite_sequence"):
            target.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", (table, last))


def everything(url):
    """Return all rows of all tables, with no code of ours that knows their format."""
    database.connect(url, 15)
    tables = {
        table: sorted(map(repr, database.execute(f'SELECT * FROM "{table}"').fetchall()))
        for table in database.db.get_tables()
    }
    database.disconnect()
    return tables


def test_a_crash_changes_nothing_and_the_next_start_finishes_the_work(format_1, service):
    before = everything(format_1)
    crashed = subprocess.run(
        [sys.executable, "-c", CRASH, format_1, service.home / "backups"], env=service.environ(format_1)
    )
    assert crashed.returncode == 9
    assert everything(format_1) == before

    listed = service.cli("alerts")
    assert listed.returncode == 0, listed.stderr
    [alert] = [each for each in service.json("alerts") if each["job"] == "备份"]
    assert "pending" in [delivery["state"] for delivery in alert["deliveries"]]
    (service.home / "open").touch()
    service.start(CRONBEAT_LEASE="2s", CRONBEAT_KEEP="3650d")
    interrupted = service.ended("T3")
    assert (interrupted["status"], interrupted["items"]["done"]) == ("succeeded", 2)
    assert service.ended("T4")["status"] == "succeeded"


def test_the_backup_is_the_database_as_it_was(format_1, database_url, service):
    before = everything(format_1)
    open_database(format_1, backups=service.home / "backups")
    assert key_values.get("format") == 2
    if database_url:
        [(schema,)] = database.execute(
            "SELECT nspname FROM pg_namespace WHERE nspname ~ '^format-1'"
        ).fetchall()
        kept = {
            name: sorted(map(repr, database.execute(f'SELECT * FROM "{schema}"."{name}"'))) for name in before
        }
        database.disconnect()
    else:
        database.disconnect()
        [backup] = (service.home / "backups").glob("format-1-*.db")
        kept = everything(str(backup))
    assert kept == before


def test_what_format_1_told_from_other_columns_is_spelt_out(format_1, service):
    database.connect(format_1, 15)
    with database.transaction():
        database.execute(
            """UPDATE item SET reason = '{"code":"reason.lost","ignored":true}' WHERE status = 'failed'"""
        )
        database.execute("UPDATE item SET status = 'pending', not_before = 1e11 WHERE status = 'running'")
    database.disconnect()
    open_database(format_1, backups=service.home / "backups")
    assert [job.name for job in jobs.live() if job.is_monitor] == ["elsewhere"]
    assert [job.name for job in dependencies.followers(jobs.by_name("备份"))] == ["later"]
    assert [item.status for item in Item.select().where(Item.ignored)] == ["failed"]
    assert [item.waiting_why for item in Item.select().where(Item.status == "pending")] == ["twin"]
    database.disconnect()
