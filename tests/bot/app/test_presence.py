"""What happens to a running service, and what others know of it, when its database is disturbed."""

import shutil
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from bot.app import processes
from bot.app.leadership import Leadership
from scheduler.reasons import make_reason
from storage import workers
from storage.db import database
from storage.db.locks import LockName
from storage.migrations import open_database
from tests.postgres import Pooler
from tests.world import until, wait_for

JOB = '[jobs.j]\nschedule = "manual"\nskill = "remind"\nparams = { text = "hello" }\n'


async def status_of(world, method, path):
    async with world.http.request(method, path) as response:
        return response.status


def test_a_service_whose_lease_has_run_out_still_keeps_restore_and_copy_out(service, database_url):
    service.start(JOB, CRONBEAT_DATABASE_URL=database_url, CRONBEAT_LEASE="1s")
    backup = service.json("db", "backup")["file"]
    open_database(service.env["CRONBEAT_DATABASE_URL"] or str(service.home / "cronbeat.db"), backups=None)

    service.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: not workers.live())
    database.disconnect()

    assert "Stop it first" in service.cli("db", "restore", backup).stderr
    assert "Stop it first" in service.cli("db", "copy", "postgresql://127.0.0.1:1/none").stderr
    status = service.json("status")
    assert status["service"] == "up"
    assert "stopped renewing its lease" in status["problems"][0]

    service.kill()
    wait_for(lambda: service.json("status")["service"] == "down")
    assert service.json("db", "restore", backup)["counts"]["job"] == 1


def test_a_worker_alone_keeps_restore_out_while_the_database_is_locked(service):
    service.declare(JOB)
    service.json("list")
    backup = service.json("db", "backup")["file"]
    service.spawn("worker", CRONBEAT_LEASE="1s")
    wait_for(lambda: "working" in service.console)

    with closing(sqlite3.connect(service.home / "cronbeat.db", isolation_level=None)) as locker:
        locker.execute("BEGIN IMMEDIATE")
        wait_for(lambda: "cannot be written" in service.console)
        assert "Stop it first" in service.cli("db", "restore", backup).stderr


def test_no_service_starts_during_a_restore(service):
    open_database(str(service.home / "cronbeat.db"), backups=None)
    restoring = database.try_lock(LockName.IN_USE)

    refused = service.cli("serve", CRONBEAT_PORT="0")

    restoring.release()
    database.disconnect()
    assert refused.returncode == 2
    assert "db restore" in refused.stderr


def delete_database(home):
    for path in home.glob("cronbeat.db*"):
        path.unlink()


def replace_database(home):
    shutil.copy(home / "cronbeat.db", home / "copy")
    (home / "copy").replace(home / "cronbeat.db")


def delete_home(home):
    shutil.rmtree(home.rename(home.with_name("deleted")))


@pytest.mark.slow
@pytest.mark.parametrize("damage", [delete_database, replace_database, delete_home])
async def test_a_lost_database_gives_503_and_an_alert(world, robots, damage):
    await world.start(JOB, CRONBEAT_ALERT_URLS=robots.url("hook"))
    await world.ended((await world.data("run j"))["id"])
    assert await status_of(world, "POST", "/hooks/j") == 202

    damage(world.home)

    assert await status_of(world, "POST", "/hooks/j") == 503
    await until(lambda: "was deleted or replaced while cronbeat was running" in str(robots.got["hook"]))
    assert await status_of(world, "GET", "/healthz") == 503
    assert await status_of(world, "POST", "/hooks/j") == 503


def test_no_command_hides_a_moved_database_and_moving_it_back_mends_all(service):
    service.start(JOB)
    away = (service.home / "cronbeat.db").rename(service.home / "away")

    assert "deleted or replaced" in service.cli("status").stderr
    assert not (service.home / "cronbeat.db").exists()

    away.rename(service.home / "cronbeat.db")
    assert service.ended(service.get("/hooks/j", {})["id"])["status"] == "succeeded"


@pytest.mark.slow
async def test_an_outage_gets_one_alert_and_then_an_all_clear_that_needs_no_ack(world, robots):
    await world.start(JOB, CRONBEAT_ALERT_URLS=robots.url("hook"), CRONBEAT_LEASE="4s")
    with closing(sqlite3.connect(world.home / "cronbeat.db", isolation_level=None)) as locker:
        locker.execute("BEGIN IMMEDIATE")
        await until(lambda: robots.got["hook"])
    await until(lambda: len(robots.got["hook"]) == 2)

    alert, all_clear = robots.got["hook"]
    assert "all_clear" not in alert
    assert (all_clear["kind"], all_clear["all_clear"]) == ("service", True)
    assert all_clear["text"].startswith("cronbeat works again")
    assert [bool(each["acknowledged_at"]) for each in await world.data("alerts")] == [True, False]


@pytest.mark.slow
async def test_a_call_that_fails_only_after_its_outage_is_over_gives_no_alert(world, robots, monkeypatch):
    made = []
    monkeypatch.setattr(processes, "Leadership", lambda *given: made.append(Leadership(*given)) or made[0])

    def fail(cause, tried_at):
        made[0].alert_outage(make_reason("reason.database", cause=cause, at=time.time()), tried_at)

    before_it_led = time.monotonic()
    await world.start(JOB, CRONBEAT_ALERT_URLS=robots.url("hook"))
    await until(lambda: made[0]._was_leader)

    during_the_first = time.monotonic()
    fail("hung as a standby", before_it_led)
    fail("the first outage", during_the_first)
    await until(lambda: "works again" in str(robots.got["hook"]) and made[0]._all_clear.done())
    fail("hung through the first", during_the_first)
    fail("the second outage", time.monotonic())
    await until(lambda: str(robots.got["hook"]).count("all_clear") == 2)

    first, second = (each["text"] for each in robots.got["hook"] if "could not write" in each["text"])
    assert "the first outage" in first
    assert "the second outage" in second


async def test_a_postgres_database_that_is_dropped_and_made_again_gives_503(world, robots, cluster):
    url = cluster.new_database()
    await world.start(JOB, CRONBEAT_DATABASE_URL=url, CRONBEAT_ALERT_URLS=robots.url("hook"))
    await world.ended((await world.data("run j"))["id"])

    name = url.rpartition("/")[2]
    cluster.execute(f"DROP DATABASE {name} WITH (FORCE)", f"CREATE DATABASE {name}")

    assert await status_of(world, "POST", "/hooks/j") == 503
    await until(lambda: "was deleted or replaced" in str(robots.got["hook"]))
    assert await status_of(world, "GET", "/healthz") == 503


async def test_the_postgres_locks_are_taken_again_after_their_sessions_end(world, cluster):
    url = cluster.new_database()
    await world.start(JOB, CRONBEAT_DATABASE_URL=url)

    name = url.rpartition("/")[2]
    cluster.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")

    for lock in LockName:
        await until(lambda lock=lock: world.runtime.store.read(lambda: database.is_locked(lock)))


def test_postgres_behind_pgbouncer_in_session_mode(service, cluster):
    with Pooler(cluster, "session") as pooler:
        url = pooler.url_of(cluster.new_database())
        service.start(JOB, CRONBEAT_DATABASE_URL=url)

        assert service.json("run", "j", "--wait")["status"] == "succeeded"
        assert service.json("status")["service"] == "up"
        open_database(url, backups=None)
        names = ("idle_in_transaction_session_timeout", "enable_seqscan")
        assert [database.execute(f"SHOW {name}").fetchone()[0] for name in names] == ["5s", "off"]
        database.disconnect()

        service.kill()
        wait_for(lambda: service.json("status")["service"] == "down")


def test_postgres_behind_pgbouncer_in_transaction_mode_is_refused(service, cluster):
    with Pooler(cluster, "transaction") as pooler:
        url = pooler.url_of(cluster.new_database())

        refused = service.cli("serve", CRONBEAT_DATABASE_URL=url, CRONBEAT_PORT="0")

    assert refused.returncode == 2
    assert "pool_mode = session" in refused.stderr


def test_links_have_the_port_that_port_0_became(service):
    service.declare(JOB)
    service.env["CRONBEAT_PORT"] = "0"
    assert "127.0.0.1:PORT/" in service.cli("login").stdout

    service.spawn("serve")
    [serving] = wait_for(lambda: [line for line in service.log_lines() if line["event"] == "serving"])

    service.url = f"http://{serving['door']}"
    assert service.get("/healthz")["ok"]
    wait_for(lambda: f"Dashboard: {service.url} " in service.console)
    assert service.json("login")["url"].startswith(f"{service.url}/")
