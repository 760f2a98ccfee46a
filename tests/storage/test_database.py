"""Transactions, group commit, signals and locks."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.locales import Translator
from storage import items, key_values, task_queue
from storage.db import database, signals
from storage.db.errors import Unavailable, Unusable
from storage.db.locks import LockName
from storage.db.store import Store
from storage.migrations import open_database
from storage.queries import progress, work
from storage.states import Trigger


def test_an_inner_failure_undoes_only_its_own_writes_and_callbacks(any_database):
    told = []
    with database.transaction():
        key_values.put("kept", 1)
        database.on_commit(lambda: told.append("kept"))
        with pytest.raises(ZeroDivisionError), database.transaction():
            key_values.put("undone", 1)
            database.on_commit(lambda: told.append("undone"))
            raise ZeroDivisionError
        assert told == []
    assert (key_values.get("kept"), key_values.get("undone"), told) == (1, None, ["kept"])


async def test_writes_share_a_commit_and_one_failure_spoils_no_other(any_database):
    store, gate, seen = Store(), threading.Event(), []

    def change(number):
        key_values.put(f"n.{number}", 10 // number)
        database.on_commit(lambda: seen.append(len(key_values.with_prefix("n."))))

    writes = [store.write(gate.wait), *(store.write(lambda n=n: change(n)) for n in range(5))]
    gate.set()
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert [type(result) for result in results[1:]] == [ZeroDivisionError] + [type(None)] * 4
    assert await store.read(lambda: key_values.with_prefix("n.")) == {"1": 10, "2": 5, "3": 3, "4": 2}
    assert seen[-1] == 4
    assert len(set(seen)) <= 2
    await store.close()


@pytest.mark.slow
def test_another_process_is_heard(any_database, database_url, tmp_path):
    heard = threading.Event()
    script = f"""from storage.db import database, signals
database.connect({database_url or str(tmp_path / "cronbeat.db")!r}, 15)
with database.transaction(): signals.announce("jobs")"""
    watcher = signals.Watcher()
    watcher.start()
    with signals.listening("jobs", heard.set):
        subprocess.run([sys.executable, "-c", script], check=True)
        assert heard.wait(20)
    watcher.stop()


def test_a_lock_has_one_holder_until_it_lets_go(any_database):
    lock = database.try_lock(LockName.LEADER)
    lock.check()
    assert database.try_lock(LockName.LEADER) is None
    assert database.is_locked(LockName.LEADER)
    assert not database.is_locked(LockName.SERVICE)
    lock.release()
    assert not database.is_locked(LockName.LEADER)
    database.try_lock(LockName.LEADER).release()


def test_shared_holders_keep_an_exclusive_one_out_and_the_reverse(any_database):
    first, second = (database.try_lock(LockName.IN_USE, shared=True) for _ in range(2))
    first.release()
    assert database.try_lock(LockName.IN_USE) is None
    second.release()
    exclusive = database.try_lock(LockName.IN_USE)
    assert database.try_lock(LockName.IN_USE, shared=True) is None
    exclusive.release()


@pytest.mark.parametrize("database_url", [""])
def test_sqlite_is_durable_and_private(any_database, tmp_path):
    modes = [database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")]
    assert modes == ["wal", 2]
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("cronbeat.db*")} == {0o600}


@pytest.mark.parametrize("folder", ["plain", "a?b#c%20 文"])
def test_no_empty_database_takes_the_place_of_one_that_moves_while_a_thread_connects(
    folder, tmp_path, monkeypatch
):
    (tmp_path / folder).mkdir()
    path, away, connect = tmp_path / folder / "cronbeat.db", tmp_path / "away", sqlite3.connect
    open_database(str(path), backups=tmp_path)
    database.disconnect()

    def move_and_connect(*arguments, **options):
        path.rename(away)
        return connect(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", move_and_connect)
        with pytest.raises(Unavailable, match="deleted or replaced"):
            database.read(lambda: key_values.get("format"))
    assert not path.exists()

    away.rename(path)
    assert key_values.get("format") == 2
    database.disconnect()


def test_a_link_into_a_folder_that_is_missing_is_refused_with_where_it_leads(tmp_path):
    (tmp_path / "cronbeat.db").symlink_to(target := tmp_path / "unmounted/cronbeat.db")

    with pytest.raises(Unusable) as refused:
        open_database(str(tmp_path / "cronbeat.db"), backups=tmp_path)

    assert Translator("en", "UTC", 0).of(refused.value.reason).startswith(f"{target}: No such file")


@pytest.mark.parametrize("database_url", [""])
def test_a_full_or_locked_database_is_unavailable_and_works_again_afterwards(any_database, tmp_path):
    pages = database.execute("PRAGMA page_count").fetchone()[0]
    database.execute(f"PRAGMA max_page_count = {pages}")
    with pytest.raises(Unavailable, match="full"), database.transaction(), database.transaction():
        key_values.put("large", "x" * 100_000)
    database.execute("PRAGMA max_page_count = 100000")

    locker = sqlite3.connect(tmp_path / "cronbeat.db", isolation_level=None)
    locker.execute("BEGIN IMMEDIATE")
    with pytest.raises(Unavailable, match="locked"), database.transaction(lock_timeout=0.05):
        key_values.put("large", "never")
    locker.close()
    with database.transaction():
        key_values.put("large", "at last")
    assert key_values.get("large") == "at last"


def test_a_turn_on_postgres_reads_no_more_rows_for_a_long_task(cluster, tmp_path):
    open_database(cluster.new_database(), backups=tmp_path)

    def turn():
        return work.claimed_items(), progress.count_running(1), progress.of_steps(1)

    with database.transaction():
        task_queue.insert([task_queue.NewTask(1, Trigger.RUN, 0)], 0, may_start=1)
        for _ in range(12):  # which fixes the plans, while the table is empty
            turn()
        items.add(1, 1, 50, [("item", None, None)] * 5000)
        assert turn() == ([], 0, (False, True, None))
        query = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'item'"
        read = database.execute(query).fetchone()[0]
    database.disconnect()
    assert read < 50


@pytest.mark.usefixtures("database")
def test_only_the_transaction_that_asks_for_it_skips_the_wait_for_the_disk():
    def setting(**how):
        with database.transaction(**how):
            return database.execute("PRAGMA synchronous").fetchone()[0]

    normal, full = 1, 2
    assert [setting(), setting(durable=False), setting()] == [full, normal, full]
    setting(durable=False)
    database.disconnect()
    assert [setting(durable=False), setting()] == [normal, full]


def test_no_thread_waits_for_another_to_connect_to_postgres(cluster, monkeypatch):
    """In an outage each try takes its whole timeout, and in turns they would hold up the alert."""
    database.connect(cluster.new_database(), lease=15)
    server, both_connecting = database.dialect().database, threading.Barrier(2, timeout=10)
    open_session = server.open_session

    def open_together():
        both_connecting.wait()
        return open_session()

    def ask(number):
        try:
            return database.execute("SELECT ?", [number]).fetchone()[0]
        finally:
            database.disconnect()

    monkeypatch.setattr(server, "open_session", open_together)
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(ask, [1, 2])) == [1, 2]
