"""The schedule `after A and B`. The simulation starts at midnight on Monday, 1 March 2027."""

from datetime import UTC, datetime

import pytest

from scheduler import jobs
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal
from scheduler.schedules import parse
from scheduler.schedules.events import job_names
from storage import dependencies
from storage.db import database
from storage.models import Task
from storage.outbox.models import Message
from tests.scheduler.lifecycle.simulation import START

HOUR, DAY = 3600, 86400


def due_times(job):
    found = Task.select().where((Task.job_id == job.id) & (Task.status != "skipped")).order_by(Task.id)
    return [f"{datetime.fromtimestamp(task.scheduled_at, UTC):%d %H:%M}" for task in found]


def run(sim, *leaders, fails=False):
    for leader in leaders:
        task = sim.start(leader, retries=0)
        sim.work(lambda attempt: fails and attempt.claim.task_id == task.id)  # noqa: B023
    return task


def silent_alerts():
    return [each.body.reason for each in Message.select().where(Message.kind == "silent")]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("after a and b", "a b"),
        ("After both a and b finish", "a b"),
        ("after a, b, and c", "a b c"),
        ("after a & b have finished", "a b"),
        ("after and and a", "and a"),
        ("after cut-and-paste and a", "cut-and-paste a"),
        ("after a and A", "A"),
        ("a和b之后", "a b"),
        ("在 a 和 b 都完成后", "a b"),
        ("a、b与c都跑完之后", "a b c"),
        ("收入和支出之后", "收入和支出"),
        ("收入 和 支出 之后", "收入 支出"),
        ("和平和a之后", "和平 a"),
        ("a和成都完成后", "a 成都"),
    ],
)
def test_which_jobs_a_schedule_names(text, names):
    known = {"a", "b", "c", "and", "cut-and-paste", "收入和支出", "收入", "支出", "和平", "成都"}
    schedule = parse(text, tz="UTC", anchor=START)
    assert job_names(schedule.follows, known.__contains__) == names.split()
    assert parse(schedule.portable(), tz="UTC", anchor=START) == schedule


def test_a_word_with_two_splits_is_refused():
    with pytest.raises(Refusal, match="which_jobs"):
        job_names(["a和b和c"], {"a", "b和c", "a和b", "c"}.__contains__)


def test_it_fires_once_each_time_that_all_have_ended(sim):
    a, b, c = sim.add("a"), sim.add("b"), sim.add("c")
    report = sim.add("report", "a、b和c之后")
    run(sim, a, a, b)
    run(sim, c, fails=True)
    assert due_times(report) == []
    run(sim, c)
    assert len(due_times(report)) == 1
    run(sim, b, c)
    assert len(due_times(report)) == 1
    run(sim, a)
    assert len(due_times(report)) == 2


def test_a_retried_leader_counts_once_and_a_cancelled_one_never(sim):
    a, b = sim.add("a"), sim.add("b")
    report = sim.add("report", "after a and b", on="any")
    failed = run(sim, a, fails=True)
    run(sim, b, b)
    sim.do(retry, failed)
    sim.work()
    sim.do(cancel, sim.start(a))
    assert failed.reload().status == "succeeded" and len(due_times(report)) == 1


def test_a_leader_retried_next_day_gives_the_day_it_was_due(sim):
    sim.add("a", "daily at 22:00")
    sim.add("b", "daily at 23:00", retries=0)
    report = sim.add("report", "after a and b")
    for hours in (22, 1):
        sim.pass_time(hours * HOUR)
        sim.work(lambda attempt: attempt.context.job.name == "b")
    sim.pass_time(10 * HOUR)
    sim.do(retry, Task.get(Task.status == "failed"))
    sim.work()
    assert due_times(report) == ["01 23:00"]


def test_a_failed_night_does_not_mix_the_days_that_follow(sim):
    sim.add("early", "daily at 1:00", retries=0)
    sim.add("late", "daily at 2:00")
    report = sim.add("report", "after early and late")
    for hour in range(1, 72):
        sim.pass_time(HOUR)
        sim.work(lambda attempt: attempt.context.job.name == "early" and hour < 24)  # noqa: B023
    assert due_times(report) == ["02 02:00", "03 02:00"]


def test_leaders_on_either_side_of_midnight_make_one_round(sim):
    sim.pass_time(12 * HOUR)
    sim.add("a", "daily at 23:00")
    sim.add("b", "daily at 1:00")
    report = sim.add("report", "after a and b")
    for _ in range(48):
        sim.pass_time(HOUR)
        sim.work()
    assert due_times(report) == ["02 01:00", "03 01:00"]


def test_a_paused_follower_loses_the_round_and_a_resumed_one_does_not(sim):
    a, b = sim.add("a", "daily at 1:00"), sim.add("b")
    report = sim.add("report", "after a and b")
    sim.do(jobs.pause, report)
    run(sim, a, b)
    sim.pass_time(HOUR)
    sim.work()
    sim.pass_time(HOUR)
    with database.transaction():
        jobs.resume(report.reload(), sim.now)
    run(sim, b)
    assert due_times(report) == ["01 01:00"]


def test_one_that_keeps_not_coming_raises_one_alert(sim):
    a, b = sim.add("a"), sim.add("b")
    report = sim.add("report", "after a and b")
    run(sim, a, a)
    assert silent_alerts() == []
    run(sim, a, a, a)
    assert [(each["jobs"], each["other"]) for each in silent_alerts()] == [(["b"], "a")]
    run(sim, b)
    assert len(due_times(report)) == 1 and Message.select().where(Message.kind == "recovered").count() == 1


def test_a_slower_leader_is_not_silent_until_it_skips_its_time(sim):
    sim.add("hourly", "hourly")
    daily = sim.add("daily", "daily at 6:30")
    sim.add("report", "after hourly and daily")
    sim.do(jobs.skip, daily, 1)
    for hour in range(1, 9):
        sim.pass_time(HOUR)
        sim.work()
        assert len(silent_alerts()) == (hour >= 7)


def test_rename_keeps_the_leaders_and_the_open_round(sim):
    a, b = sim.add("收入和支出"), sim.add("b")
    report = sim.add("report", "收入和支出和b之后")
    run(sim, b)
    with database.transaction():
        jobs.rename(b.reload(), sim.catalog, "库存和价格")
    assert report.reload().schedule == "after 收入和支出 and 库存和价格"
    run(sim, a)
    assert len(due_times(report)) == 1


def test_cycles_and_unknown_leaders_are_refused(sim):
    a, _ = sim.add("a"), sim.add("b")
    sim.add("c", "after b and a")
    with pytest.raises(Refusal, match="a → c → a"):
        sim.do(jobs.edit, a, schedule="b和c之后")
    with pytest.raises(Refusal, match=r"job\.unknown"):
        sim.add("d", "after a and nothing")


def test_a_declared_follower_finds_leaders_that_come_later(sim):
    with database.transaction():
        report = jobs.add(sim.catalog, sim.now, "report", "甲和乙之后", "s", {}, {}, origin="file")
    run(sim, sim.add("甲"), sim.add("乙"))
    assert [dependencies.name_of(each) for each in dependencies.of(report)] == ["甲", "乙"]
    assert len(due_times(report)) == 1
