"""Backfills. The simulation starts at midnight on 1 March 2027, and fills in the end of February."""

from datetime import UTC, date, datetime

import pytest

from scheduler import jobs
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal
from scheduler.schedules.past_days import DayRange, read_days
from scheduler.triggers import backfill
from storage import tasks
from storage.db import database
from storage.models import Task
from storage.outbox.models import Message

BATCH = "[skills.s]\nsource = { command = ['list'] }\nconcurrency = 1\nsteps = [{ run = 'work' }]\n"
DAILY = "daily at 2:00"


def fill(sim, job, days="02-24 02-26", redo=False):
    plan = sim.do(backfill.plan, job, read_days(days, date(2027, 3, 1)), redo=redo)
    return [tasks.get(each) for each in sim.do(backfill.start, job, plan.to_run)]


def work(sim, fails=lambda attempt: False):
    """Run all that can run, and return for each attempt the day of its task, or `live`."""
    order = []

    def note(attempt):
        order.append((attempt.context.task.day or "live")[-4:])
        return fails(attempt)

    sim.work(note)
    return order


def reports():
    assert {each.kind for each in Message.select()} <= {"backfill"}
    return [each.body for each in Message.select().order_by(Message.id)]


@pytest.mark.parametrize("overlap", ["skip", "allow"])
def test_each_due_time_gets_a_task_oldest_first_and_one_report_follows(sim, overlap):
    job = sim.add(schedule="daily at 2:00 and 14:00", notify="always", overlap=overlap, backlog=1)
    made = fill(sim, job, "02-25 02-26")
    due = [f"{datetime.fromtimestamp(task.scheduled_at, UTC):%d %H}" for task in made]
    assert due == ["25 02", "25 14", "26 02", "26 14"] and len(sim.commit().to_start) == 1
    assert work(sim) == ["2-25", "2-25", "2-26", "2-26"]
    assert [(each.succeeded, each.first, each.last) for each in reports()] == [
        (4, "2027-02-25", "2027-02-26")
    ]


def test_what_succeeded_or_is_open_is_left_out_unless_redo(sim):
    job = sim.add(schedule=DAILY, retries=0, alert_after=0)
    made = fill(sim, job)
    assert fill(sim, job, redo=True) == []
    work(sim, lambda attempt: attempt.context.task.day == "2027-02-25")
    [report] = reports()
    assert (report.succeeded, report.failures) == (2, [[made[1].label, "2027-02-25"]])
    assert [task.day for task in fill(sim, job)] == ["2027-02-25"]
    work(sim)
    assert len(fill(sim, job, redo=True)) == 3


def test_a_live_success_counts_and_the_future_does_not(sim):
    job = sim.add(schedule=DAILY)
    sim.pass_time(7200)
    work(sim)
    assert [task.day for task in fill(sim, job, "02-28 03-09")] == ["2027-02-28"]
    with pytest.raises(Refusal, match="days_ahead"):
        fill(sim, job, "tomorrow")


def test_its_limit_is_refused_at_once(sim):
    for job in (sim.add(schedule="every second"), sim.add("by-hand")):
        with pytest.raises(Refusal, match="too_many_due"):
            sim.do(backfill.plan, job, DayRange(date(1990, 1, 1), date(2027, 1, 1)))


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
def test_live_firings_go_first_and_none_is_skipped(sim, overlap):
    job = sim.add(schedule="hourly", overlap=overlap, backlog=5)
    made = fill(sim, job, "02-26")
    sim.commit()
    for _ in range(2):
        sim.pass_time(3600)
        sim.commit()
    sim.end(sim.running[0])
    sim.pass_time(3600)  # a firing that was held up is running now
    live = 1 if overlap == "replace" else 3
    assert work(sim)[-23 - live :] == ["live"] * live + ["2-26"] * 23
    assert {task.reload().status for task in made} == {"succeeded"}
    assert not Task.select().where(Task.status == "skipped").count()


def test_a_batch_gives_way_between_its_items(sim):
    sim.declare(BATCH)
    job = sim.add(schedule=DAILY)
    [task] = fill(sim, job, "02-26")
    sim.commit()
    sim.end(sim.running[0])
    sim.pass_time(7200)
    assert work(sim) == ["2-26", *["live"] * 4, "2-26", "2-26"] and task.reload().done == 3


def test_a_batch_with_before_is_not_interrupted(sim):
    sim.declare(BATCH + "before = [{ run = 'lock' }]")
    fill(sim, sim.add(schedule=DAILY), "02-25 02-26")
    sim.commit()
    sim.pass_time(7200)
    assert work(sim) == ["2-25"] * 5 + ["live"] * 5 + ["2-26"] * 5


def test_a_task_in_its_backoff_gives_way_and_is_not_superseded(sim):
    job = sim.add(schedule=DAILY, backoff="3h")
    [task] = fill(sim, job, "02-26")
    work(sim, lambda attempt: True)
    sim.pass_time(7200)
    assert work(sim) == ["live"]
    sim.pass_time(3600)
    assert work(sim) == ["2-26"] and task.reload().status == "succeeded"


def test_other_jobs_get_the_slots_first(sim):
    fill(sim, sim.add(schedule=DAILY))
    sim.start(sim.add("other"))
    assert [each.context.job.name for each in sim.commit(slots=1).to_start] == ["other"]


def test_it_outlasts_pause_rename_a_crash_cancel_and_retry(sim):
    job = sim.add(schedule=DAILY)
    sim.do(jobs.pause, job)
    first, second, _ = fill(sim, job)
    sim.commit()
    sim.do(cancel, second)
    with database.transaction():
        jobs.rename(job.reload(), sim.catalog, "renamed")
    sim.lose_all_workers_but("two")
    sim.running.clear()
    work(sim)
    sim.pass_time(600)
    work(sim)
    assert [(each.succeeded, each.cancelled) for each in reports()] == [(2, 1)]
    sim.do(retry, second)
    assert work(sim) == ["2-25"] and reports()[-1].succeeded == 3 and first.reload().done == 1


def test_stop_cancels_only_the_backfill(sim):
    job = sim.add(schedule=DAILY)
    fill(sim, job)
    sim.start(job)
    assert len(sim.do(backfill.stop, job)) == 3
    assert work(sim) == ["live"] and reports() == []


def test_followers_run_for_the_same_days_and_leave_the_open_round_alone(sim):
    a, b = sim.add("a", DAILY), sim.add("b", DAILY)
    report = sim.add("report", "after a and b", notify="always")
    sim.start(a)
    fill(sim, a)
    work(sim)
    fill(sim, b, "02-25 02-27")
    work(sim)
    followed = Task.select().where(Task.job_id == report.id).order_by(Task.id)
    assert [task.day for task in followed] == ["2027-02-25", "2027-02-26"]
    assert [each.succeeded for each in reports()] == [3, 3, 2]
    sim.start(b)
    assert work(sim) == ["live", "live"]
