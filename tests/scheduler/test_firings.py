"""Every due time leaves a record. Time is an argument here, so nothing waits."""

from datetime import datetime

import pytest

from scheduler import jobs
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle.finish import finish as finish_task
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal, make_reason
from scheduler.triggers import firings
from storage.db import database
from storage.states import TaskStatus
from tests.scheduler.engine import outbox, tasks_of

T0 = datetime.fromisoformat("2027-01-04T09:00:00.500+08:00").timestamp()
MINUTE = T0 - 0.5 + 60


@pytest.fixture
def idle(engine):
    engine.declare("[skills.s]\nsteps = [{ run = 'false' }]")
    return engine


def fire(engine, job, now, up_since=0):
    job = job.reload()
    member = firings.TimedJob(job.name, options_of(job, engine.catalog))
    with database.transaction():
        schedule = schedule_of(job, engine.catalog)
        firings.fire({firings.Timer(schedule): {job.id: member}}, engine.catalog, now, up_since=up_since)


def story(job):
    """Status, minute of the first firing, and number of firings."""
    return [
        (task.status, (task.scheduled_at - MINUTE) / 60 + 1, task.more_firings + 1) for task in tasks_of(job)
    ]


def finish(engine, job, status="succeeded"):
    for task in tasks_of(job):
        if not task.finished_at:
            engine.do(
                finish_task,
                task,
                TaskStatus(status),
                None if status == "succeeded" else make_reason("reason.lost"),
                now=MINUTE,
            )


def test_a_due_time_fires_once_however_often_and_in_whatever_order_we_look(idle):
    job = idle.add(schedule="* * * * *", now=T0, overlap="queue")
    for now in (MINUTE - 1, MINUTE, MINUTE, MINUTE - 30, MINUTE + 1, MINUTE + 60):
        fire(idle, job, now)
    assert story(job) == [("queued", 1, 1), ("queued", 2, 1)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [("queued", 1, 1), ("skipped", 2, 2)]),
        ({"overlap": "replace"}, [("cancelled", 1, 1), ("cancelled", 2, 1), ("queued", 3, 1)]),
        ({"overlap": "allow"}, [("queued", 1, 1), ("queued", 2, 1), ("queued", 3, 1)]),
        ({"overlap": "queue", "backlog": 2}, [("queued", 1, 1), ("queued", 2, 1), ("skipped", 3, 1)]),
    ],
)
def test_overlap(idle, options, expected):
    job = idle.add(schedule="* * * * *", now=T0, **options)
    for minute in range(3):
        fire(idle, job, MINUTE + 60 * minute)
    assert story(job) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [("missed", 1, 2), ("queued", 3, 1)]),
        ({"catchup": "none"}, [("missed", 1, 3)]),
        ({"catchup": "all"}, [("queued", 1, 1), ("queued", 2, 1), ("queued", 3, 1)]),
        ({"catchup": "all", "backlog": 1}, [("queued", 1, 1), ("skipped", 2, 2)]),
    ],
)
def test_catchup(idle, options, expected):
    job = idle.add(schedule="* * * * *", now=T0, **options)
    fire(idle, job, MINUTE + 130, up_since=MINUTE + 130)
    fire(idle, job, MINUTE + 140)
    assert story(job) == expected


def test_a_years_outage_of_a_job_due_every_second_is_one_row(idle):
    job = idle.add(schedule="* * * * * *", now=T0)
    back = T0 + 365 * 86400
    fire(idle, job, back, up_since=back)
    missed, caught = tasks_of(job)
    assert (missed.more_firings + 1, missed.last_firing) == (365 * 86400 - 1, caught.scheduled_at - 1)
    assert [row.kind for row in outbox()] == ["silent"]


def test_three_skips_in_a_row_alert_once(idle):
    job = idle.add(schedule="* * * * *", now=T0)
    for minute in range(6):
        fire(idle, job, MINUTE + 60 * minute)
        assert len(outbox("silent")) == (minute >= 3)


def test_paused_time_is_never_caught_up_and_a_timed_pause_ends_by_itself(idle):
    job = idle.add(schedule="* * * * *", now=T0, catchup="all")
    idle.do(jobs.pause, job, T0 + 600, now=T0)
    fire(idle, job, T0 + 300)
    assert (story(job), jobs.next_run(job.reload(), idle.catalog, T0)) == ([], MINUTE + 600)
    fire(idle, job, T0 + 670, up_since=T0 + 670)
    assert story(job) == [("queued", 11, 1)]


def test_resume_all_undoes_only_pause_all(idle):
    job = idle.add(schedule="* * * * *", now=T0)
    idle.do(jobs.pause, job, now=T0)
    idle.do(jobs.pause, job, with_all=True, now=T0)
    with database.transaction():
        jobs.resume(job.reload(), T0 + 1, with_all=True)
        assert job.reload().pause_ends(T0 + 2)
        jobs.resume(job.reload(), T0 + 2)
    assert job.reload().pause_ends(T0 + 3) is None


def test_an_edit_while_the_service_is_down_accounts_for_the_old_schedule(idle):
    job = idle.add(schedule="0 10 * * *", now=T0, catchup="none")
    idle.do(jobs.edit, job, schedule="* * * * *", now=T0 + 7200)
    fire(idle, job, T0 + 7210)
    assert story(job) == [("missed", 60, 1)]


def test_a_one_off_job_fires_after_a_restart_and_then_retires(idle):
    job = idle.add(schedule="in 45 minutes", now=T0)
    fire(idle, job, T0 + 86400, up_since=T0 + 86400)
    assert (tasks_of(job)[0].scheduled_at, job.reload().key) == (pytest.approx(T0 + 2700, abs=1), "job")
    finish(idle, job)
    assert job.reload().key is None


@pytest.mark.parametrize(("on", "fired"), [("success", [0, 1]), ("failure", [1, 1]), ("any", [1, 1])])
def test_after_job_fires_once_even_when_the_task_is_retried(idle, on, fired):
    leader, follower = idle.add("cut"), idle.add("upload", "after cut", on=on)
    task = idle.start(leader)
    assert tasks_of(follower) == []
    finish(idle, leader, "failed")
    seen = [len(tasks_of(follower))]
    idle.do(retry, task)
    finish(idle, leader)
    assert [*seen, len(tasks_of(follower))] == fired


def test_a_cycle_or_an_unknown_leader_is_refused(idle):
    first = idle.add("a")
    idle.add("b", "after a")
    with pytest.raises(Refusal, match="a → b → a"):
        idle.do(jobs.edit, first, schedule="after b")
    with pytest.raises(Refusal, match=r"job\.unknown"):
        idle.add("c", "after nobody")
    assert first.reload().schedule == "manual"


def test_a_check_in_backoff_gives_way_and_alerts_at_its_fourth_failure_in_a_row(idle):
    job = idle.add(schedule="* * * * *", now=T0 - 86400 * 400)
    idle.work()
    for minute in range(5):
        fire(idle, job, MINUTE - 86400 * 400 + 60 * minute)
        idle.when(tasks_of(job)[-1], lambda task: task.waiting_why == "backoff")
        assert [row.kind for row in outbox()] == ["anomalies"] * (minute >= 3)
    assert [(task.status, task.anomalies) for task in tasks_of(job)[:4]] == [
        ("failed", n) for n in (1, 2, 3, 4)
    ]
