"""Turns, limits, windows, stopping, and the watchdog."""

import sqlite3
import time
from collections import Counter

import pytest

from scheduler import jobs
from scheduler.config import dump_snapshot
from scheduler.lifecycle import advance, rules
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.retry import retry
from scheduler.worker import loop
from storage import item_claims, items, task_inputs
from storage.db import database, signals
from storage.db.table import update_row
from storage.models import Item, Task
from tests.scheduler.engine import is_dead, items_of, outbox, tasks_of
from tests.world import wait_for

WAIT = "echo $$ >> pids; until [ -e go ]; do sleep 0.02; done"
SLOW = f"source = {{ command = 'seq 9' }}\nsteps = [{{ run = '{WAIT}' }}]"


def running(count):
    def enough():
        found = list(Item.select().where((Item.status == "running") & (Item.number > 0)))
        return len(found) == count and found

    return wait_for(enough)


def test_a_heavy_job_fills_the_workers_and_a_light_one_and_a_reminder_still_run(engine):
    heavy = engine.start(engine.job(SLOW))
    running(4)
    assert engine.run(engine.add("light", skill="shell", params={"command": "true"})).status == "succeeded"
    for name in ("second", "third"):
        engine.start(engine.add(name, skill="shell", params={"command": WAIT}))
    assert Counter(item.task_id for item in running(6))[heavy.id] == 4
    assert engine.run(engine.add("note", skill="remind", params={"text": "开会"})).status == "succeeded"
    assert [row.data["text"] for row in outbox()] == ["开会"]


@pytest.mark.parametrize("with_other_commits", [False, True])
def test_jobs_take_turns(engine, with_other_commits):
    step = "echo $CRONBEAT_JOB >> trace; sleep 0.12"
    engine.declare(f"[skills.s]\nsource = {{ command = 'seq 3' }}\nsteps = [{{ run = '{step}' }}]")
    started = [engine.start(engine.add(name)) for name in "ab"]
    engine.work(slots=1, spare_slots=0)

    def first_has_ended():
        if with_other_commits:
            with database.transaction():
                signals.announce("work")  # as each webhook of another job does
        return started[0].reload().has_ended

    wait_for(first_has_ended)
    assert [engine.ended(task).done for task in started] == [3, 3]
    assert "".join(engine.lines()) in ("ababab", "aababb", "bababa", "bbabaa")  # a source takes a turn too


def test_concurrency_holds_for_a_job_and_across_a_skills_jobs_and_workers(engine):
    engine.work()
    engine.work(role="worker")
    one = engine.start(engine.job(f"concurrency = 3\n{SLOW}", concurrency=1))
    running(1)
    other = engine.start(engine.add("other"))
    running(3)
    engine.run(engine.add("light", skill="shell", params={"command": "true"}))
    assert Counter(item.task_id for item in running(3)) == {one.id: 1, other.id: 2}


def test_slow_items_spread_evenly_over_workers(engine):
    first, second = engine.work(), engine.work(role="worker")
    engine.start(engine.job(SLOW.replace("seq 9", "seq 4")))
    assert Counter(item.worker for item in running(4)) == {first.id: 2, second.id: 2}


def test_runs_queue_behind_each_other_unless_overlap_is_allowed(engine):
    job = engine.job(f"steps = [{{ run = '{WAIT}' }}]")
    first, second = engine.start(job), engine.start(job)
    running(1)
    assert (second.reload().status, second.reload().waiting_why) == ("queued", "overlap")
    engine.start(job, overlap="allow")
    running(2)
    (engine.home / "go").touch()
    assert engine.ended(second).started_at >= engine.ended(first).finished_at


def test_cancel_ends_the_task_only_once_its_processes_are_dead(engine):
    task = engine.start(engine.job(f"{SLOW}\nafter = [{{ say = 'never' }}]"))
    wait_for(lambda: len(engine.lines("pids")) == 4)
    engine.do(cancel, task)
    task = engine.ended(task)
    assert (task.status, task.anomalies, task.done, outbox()) == ("cancelled", 0, 0, [])
    assert [is_dead(pid) for pid in engine.lines("pids")] == [True] * 4
    (engine.home / "go").touch()
    engine.do(retry, task)
    assert engine.ended(task).done == 9


def test_remove_cancels_what_is_queued_and_lets_the_running_task_end(engine):
    job = engine.job(f"steps = [{{ run = '{WAIT}' }}]")
    first, _ = engine.start(job), engine.start(job)
    running(1)
    assert engine.do(jobs.remove, job) == (1, [first])
    (engine.home / "go").touch()
    engine.ended(first)
    assert [task.status for task in tasks_of(job)] == ["succeeded", "cancelled"]


def test_a_silent_attempt_is_marked_stuck_killed_and_run_again(engine):
    step = "echo $$ >> pids; [ $CRONBEAT_ATTEMPT = 2 ] || exec sleep 600"
    task = engine.start(
        engine.job(f"steps = [{{ run = '{step}' }}]", heartbeat_timeout="500ms", backoff="700ms")
    )
    engine.when(task, lambda task: task.status == "stuck")
    assert (engine.ended(task).status, task.reload().anomalies) == ("succeeded", 1)
    assert is_dead(engine.lines("pids")[0])


def test_heartbeats_and_progress_are_stored_before_any_item_ends(engine):
    step = 'while :; do echo "frame 7" > "$CRONBEAT_HEARTBEAT"; sleep 0.05; done'
    task = engine.start(engine.job(f"steps = [{{ run = '{step}' }}]", heartbeat_interval="100ms"))
    engine.when(task, lambda task: task.started_at and task.last_heartbeat > task.started_at + 0.3)
    assert (items_of(task)[0].progress, task.reload().done) == ("frame 7", 0)


def test_stopping_hands_items_back_without_an_anomaly(engine):
    task = engine.start(engine.job(SLOW))
    wait_for(lambda: len(engine.lines("pids")) == 4)
    engine.workers[0].stop(drain=0.1)
    assert all(map(is_dead, engine.lines("pids")))
    (engine.home / "go").touch()
    engine.work()
    assert (engine.ended(task).done, task.reload().anomalies) == (9, 0)


def test_a_drain_lets_running_items_finish_and_starts_no_more(engine):
    task = engine.start(engine.job(SLOW.replace(WAIT, "echo $$ >> pids; sleep 0.5")))
    wait_for(lambda: engine.lines("pids"))
    engine.workers[0].stop(drain=20)
    assert task.reload().done == len(engine.lines("pids")) < 9


def test_a_lost_worker_is_one_anomaly_and_its_late_result_is_refused(engine):
    engine.declare("[skills.s]\nsteps = [{ run = 'true' }]")
    task = engine.start(engine.add(retries=0))
    with database.transaction():
        advance.advance(task.id, engine.catalog, time.time(), 4)
        items.add(task.id, 2, 50, [("second", None, None)])
        update_row(task.reload(), total=2)
        claims = item_claims.claim(task.id, 2, "frozen", time.time())
    engine.work()
    task = engine.ended(task)
    assert (task.status, task.anomalies, [item.attempt for item in items_of(task)]) == (
        "succeeded",
        1,
        [2, 2],
    )
    with database.transaction():
        assert item_claims.mark_done(claims, time.time()) == [False, False]


def test_an_item_that_keeps_killing_its_host_spends_retries_after_three_losses(engine):
    task = engine.run(engine.job("steps = [{ run = 'kill -9 $PPID' }]", retries=0))
    assert (task.status, items_of(task)[0].attempt, task.reason["code"]) == ("failed", 4, "reason.lost")


def test_the_watchdog_closes_a_task_whose_work_ended_unmarked(engine):
    engine.work(lease=1)
    task = engine.run(engine.job("steps = [{ run = 'echo ran >> trace' }]"))
    with database.transaction():
        task_inputs.keep_snapshot(task.id, dump_snapshot(engine.catalog.snapshot("s", {})))
        Task.update(status="running", finished_at=None).execute()
    assert (engine.ended(task).status, engine.lines()) == ("succeeded", ["ran"])


def test_a_deadline_leaves_the_rest_for_the_next_task(engine):
    body = SLOW.replace(WAIT, "sleep 1.2") + "\nafter = [{ say = '{done}' }]"
    task = engine.run(engine.job(body, deadline="1200ms", concurrency=2))
    assert (task.status, task.done, task.left, task.reason["code"]) == ("partial", 2, 7, "reason.deadline")
    assert [row.kind for row in outbox()] == ["say", "ended"]


def test_past_its_window_a_task_skips_optional_steps_and_retry_redoes_those_items(engine):
    job = engine.job(
        f"""source = {{ command = 'seq 2' }}
        steps = [{{ run = '{WAIT}' }}, {{ run = 'echo $CRONBEAT_ITEM >> trace', optional = true }}]""",
        window="200ms",
    )
    task = engine.start(job)
    engine.when(task, lambda task: task.degraded)
    (engine.home / "go").touch()
    assert (engine.ended(task).status, engine.lines()) == ("succeeded", [])
    assert [item.degraded for item in items_of(task)] == [True, True]
    assert engine.do(retry, task, options={"window": "none"}) == 2
    assert (engine.ended(task).degraded, task.reload().done, sorted(engine.lines())) == (False, 2, ["1", "2"])


def test_an_auto_window_is_three_times_the_estimate_from_history(engine):
    job = engine.job("source = { command = 'seq 8' }\nsteps = [{ run = 'true' }]", window="auto")
    first = engine.run(job)
    assert first.degrade_at is None
    update_row(first, work_seconds=8 * 120)
    second = engine.run(job)
    assert second.degrade_at - second.opened_at == pytest.approx(3 * 120 * 8 * 1.4 / 4)


def test_at_two_minutes_an_item_three_hours_fit_64():
    assert rules.items_that_fit(3 * 3600, 120, 1) == 64


@pytest.mark.slow
@pytest.mark.parametrize("database_url", [""])
def test_a_locked_database_is_reported_holds_new_work_and_loses_no_result(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_OUTAGE", 3)
    engine.work(lease=4)
    task = engine.start(engine.job(SLOW))
    wait_for(lambda: len(engine.lines("pids")) == 4)
    locker = sqlite3.connect(tmp_path / "cronbeat.db", isolation_level=None)
    locker.execute("BEGIN IMMEDIATE")
    wait_for(lambda: engine.outages)
    assert not any(map(is_dead, engine.lines("pids")))
    (engine.home / "go").touch()
    wait_for(lambda: all(map(is_dead, engine.lines("pids"))))
    assert (len(engine.lines("pids")), engine.workers[0].database_works()) == (4, False)
    locker.close()
    task = engine.ended(task)
    assert (task.done, task.anomalies, len(engine.lines("pids"))) == (9, 0, 9)
