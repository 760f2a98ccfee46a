"""APScheduler, with the machine's clock moved under it."""

import random
import time
from datetime import datetime

import pytest
import time_machine

from scheduler import jobs
from scheduler.schedules import Schedule, parse
from scheduler.triggers.clock import Clock
from scheduler.triggers.firings import Timer
from storage import jobs as stored_jobs
from storage.db import database
from tests.scheduler.engine import outbox, tasks_of
from tests.world import wait_for

MONDAY_NINE = datetime.fromisoformat("2027-01-04T09:00:00+08:00").timestamp()
NOTE = {"skill": "remind", "params": {"text": "hi"}, "overlap": "queue"}


@pytest.fixture
def wall():
    with time_machine.travel(MONDAY_NINE - 3600) as traveller:
        yield traveller


@pytest.fixture
def clocks(engine):
    started = []

    def start():
        started.append(Clock(lambda: engine.catalog))
        started[-1].start()
        return started[-1]

    yield start
    for clock in started:
        clock.stop()


def dues(job):
    return [task.scheduled_at for task in tasks_of(job)]


def test_weekday_1_is_monday_in_the_jobs_zone_and_two_clocks_fire_it_once(wall, engine, clocks):
    job, utc = engine.add(schedule="0 9 * * 1", **NOTE), engine.add("utc", "0 9 * * 1", tz="UTC", **NOTE)
    wall.move_to(MONDAY_NINE - 0.5)
    both = [clocks(), clocks()]
    wait_for(lambda: dues(job))
    for clock in both:
        clock.stop()
    assert (dues(job), dues(utc), tasks_of(job)[0].trigger) == ([MONDAY_NINE], [], "clock")


@pytest.mark.slow
def test_a_clock_stepped_either_way_neither_drops_nor_doubles_a_firing(wall, engine, clocks):
    job = engine.add(schedule="0 9 * * *", **NOTE)
    clock = clocks()
    wall.move_to(MONDAY_NINE + 600)
    wait_for(lambda: dues(job))
    wall.move_to(MONDAY_NINE - 0.2)
    witness = engine.add("witness", "1 0 9 * * *", **NOTE)
    wait_for(lambda: dues(witness))
    assert (dues(job), clock.is_alive()) == ([MONDAY_NINE], True)


def test_a_clock_that_was_a_year_ahead_does_not_stop_jobs_for_a_year(wall, engine, clocks):
    job = engine.add(schedule="* * * * * *", now=MONDAY_NINE + 365 * 86400, **NOTE)
    clocks()
    wait_for(lambda: dues(job))
    assert [row.data["reason"]["code"] for row in outbox("service")] == ["reason.clock_set_back"]


@pytest.mark.parametrize("after_anchor", [-1, 0], ids=["when read", "when asked"])
def test_a_broken_schedule_stops_no_other_job(engine, clocks, monkeypatch, after_anchor):
    unreadable, raising = (
        engine.add("a", "0 1 * * *", **NOTE),
        engine.add("b", "* * * * * *", tz="UTC", **NOTE),
    )
    good = engine.add("c", "* * * * * *", **NOTE)
    with database.transaction():
        stored_jobs.redefine(unreadable, schedule="gibberish")
    real = Schedule.next

    def buggy(self, after):
        if self.tz == "UTC" and after > raising.anchor + after_anchor:
            raise ZeroDivisionError
        return real(self, after)

    monkeypatch.setattr(Schedule, "next", buggy)
    clocks()
    wait_for(lambda: dues(good))
    assert outbox("service")[0].data["reason"]["job"] == "a"


def test_an_exact_job_is_queued_early_and_starts_on_the_instant_not_before(engine, clocks):
    job = engine.job("steps = [{ run = 'date +%s.%N >> trace' }]", schedule="*/2 * * * * *", exact=True)
    clocks()
    task = engine.ended(wait_for(lambda: [t for t in tasks_of(job) if t.created_at < t.scheduled_at])[0])
    assert task.started_at >= task.scheduled_at
    assert float(engine.lines()[tasks_of(job).index(task)]) >= task.scheduled_at


def test_the_chat_hears_once_ahead_of_a_year_with_no_workday_data(wall, engine, clocks):
    wall.move_to(datetime.fromisoformat("2039-12-10T12:00:00+08:00").timestamp())
    job = engine.add(schedule="工作日早上9点", **NOTE)
    clocks().stop()
    clocks()
    assert [(row.job_id, row.data["reason"]["year"]) for row in outbox("notice")] == [(job.id, 2040)]
    assert jobs.next_run(job, engine.catalog, time.time() + 30 * 86400)


@pytest.mark.slow
def test_different_schedules_that_are_due_together_share_a_commit_and_go_on(wall, engine, clocks):
    together = [engine.add(f"j{n}", f"0,1 0 9 4,{n} * *", **NOTE) for n in range(5, 25)]
    removed = engine.add("removed", "0 9 * * *", **NOTE)
    clocks()
    with database.transaction():
        stored_jobs.remove(removed, time.time())
    wall.move_to(MONDAY_NINE - 1.5)
    wait_for(lambda: all(len(dues(job)) == 2 for job in together))
    assert {tuple(dues(job)) for job in together} == {(MONDAY_NINE, MONDAY_NINE + 1)}
    assert len({tasks_of(job)[0].created_at for job in together}) == 1
    assert dues(removed) == []


@pytest.mark.parametrize("text", ["30 2 * * *", "*/30 * * * *", "every 7h", "2027-03-14 12:00"])
def test_a_timer_remembers_only_what_its_schedule_would_say(text):
    start = datetime.fromisoformat("2027-03-13T00:00:00-05:00").timestamp()  # the clocks change next day
    schedule = parse(text, tz="America/New_York", anchor=start)
    timer, dice, at = Timer(schedule), random.Random(1), start
    for _ in range(500):
        at = dice.choice([at + 1800, at - 600, at - 0.001, at, schedule.next(at) or start])
        assert timer.next(at) == schedule.next(at)
