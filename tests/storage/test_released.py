"""What users stored with any release opens whole, and its work goes on."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from storage import jobs
from storage.db import database
from storage.migrations import MIGRATIONS, TABLES, format_2, open_database
from storage.outbox import subscriptions
from tests.storage.make_released import FOLDER, HOME, fill_home, replace_everywhere
from tests.world import wait_for

RELEASED = sorted(FOLDER.glob("*.db"))
each_format = pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)


def columns(path):
    with closing(sqlite3.connect(path)) as stored:
        query = (
            "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'"
        )
        return {
            (table, column): sorted(map(repr, stored.execute(f'SELECT "{column}" FROM "{table}"')))
            for table, column in stored.execute(query).fetchall()
        }


def holds(now, then):
    """A later release may add fields, and word its texts anew."""
    if isinstance(then, dict):
        return all(key in now and (key in ("next", "text") or holds(now[key], then[key])) for key in then)
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_every_format_is_kept():
    assert {path.stem for path in RELEASED} == {f"format-{n + 1}" for n in range(len(MIGRATIONS) + 1)}


@each_format
def test_it_opens_with_every_value_and_fits_the_models(released, tmp_path):
    before = columns(path := shutil.copy(released, tmp_path))
    assert all(before.values()), "a kind of record is missing"
    open_database(path, backups=tmp_path)
    rows = {table._meta.table_name: len(list(table.select())) for table in TABLES}
    database.disconnect()
    after = columns(path)
    del before["fact", "value"]  # holds the format's number
    if released.stem == "format-1":
        for (table, old), new in format_2.RENAMED_COLUMNS.items():
            before[table, new] = before.pop((table, old))
        assert after["dependency", "leader_key"] == [
            key for key in before.pop(("job", "follows")) if key != "(None,)"
        ]
        before["fact", "key"].remove("('alerts.feishu:oc_ops',)")
        assert after["subscription", "chat"] == ["('feishu:oc_ops',)"]
        assert after["job_chat", "chat"] == ["(b'feishu:oc_ops',)"] * 4
        assert after["job_chat", "job_id"] == ["(2,)", "(3,)", "(4,)", "(5,)"]
    for column in ("topic", "count"):  # a later format may have more topics
        assert set(before.pop(("signal", column))) <= set(after["signal", column])
    assert {key: after[key] for key in before} == before
    assert all(rows[table] == len(values) for (table, _), values in before.items() if table in rows)


@each_format
def test_the_commands_say_the_same_and_the_work_goes_on(released, service):
    fill_home(service)
    replace_everywhere(shutil.copy(released, service.home / "cronbeat.db"), HOME, str(service.home))
    answers = released.with_suffix(".json").read_text(encoding="utf-8").replace(HOME, str(service.home))
    for text, then in json.loads(answers).items():
        assert holds(service.json(*text.split()), then), text
    assert "坏了" in service.cli("logs", "T1").stdout

    (service.home / "open").touch()
    service.start(CRONBEAT_LEASE="2s", CRONBEAT_KEEP="3650d")
    interrupted, queued = service.ended("T3"), service.ended("T4")
    assert (interrupted["status"], interrupted["items"]["done"], queued["status"]) == (
        "succeeded",
        2,
        "succeeded",
    )
    again = service.json("run", "备份", "retries=0", "--wait")["items"]
    assert (again["skipped"], again["done"], again["failed"]) == (3, 0, 1)


def test_a_pipeline_of_format_2_goes_on_although_its_saved_files_are_gone(service):
    fill_home(service)
    path = shutil.copy(FOLDER / "format-2.db", service.home / "cronbeat.db")
    replace_everywhere(path, HOME, str(service.home))
    [waiting] = service.json("task", "T5")["active_items"]
    assert waiting["checkpoint"]
    service.start(CRONBEAT_LEASE="2s", CRONBEAT_KEEP="3650d")

    def approve_until_published():  # the item starts over, and so asks again
        service.cli("approve", "studio")
        return (service.home / "published" / "b.txt").exists()

    wait_for(approve_until_published)
    assert not (service.home / "published" / "a.txt").exists()  # it was done before, and is not run again


def test_subscriptions_and_the_scopes_of_digests_are_kept(tmp_path):
    path = shutil.copy(FOLDER / "format-1.db", tmp_path)
    values = {"alerts.wecom:a.b": '["备份"]', "digest.2": '["feishu:oc_ops"]', "digest.3": "[]"}
    with closing(sqlite3.connect(path)) as stored, stored:
        stored.executemany("INSERT INTO fact (key, value) VALUES (?, ?)", values.items())
    open_database(path, backups=tmp_path)
    try:
        assert subscriptions.chats_for(None) == ["feishu:oc_ops"]
        assert subscriptions.chats_for(jobs.by_name("备份")) == ["feishu:oc_ops", "wecom:a.b"]
        assert [subscriptions.digest_scope(job_id).chat for job_id in (2, 3)] == ["feishu:oc_ops", None]
    finally:
        database.disconnect()
