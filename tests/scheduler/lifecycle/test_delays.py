"""The options `avoid` and `jitter`. The simulation starts at midnight."""

import pytest

from scheduler import jobs
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.retry import retry
from scheduler.triggers import pings
from storage.models import Task
from storage.outbox.models import Message
from tests.scheduler.lifecycle.simulation import START

WINDOW = "0:10到0:20"
BATCH = "[skills.s]\nsource = { command = ['list'] }\nconcurrency = 1\nsteps = [{ run = 'work' }]"


def minutes(sim, count):
    """Work through so many minutes, and return those of the day in which something started."""
    busy = []
    for _ in range(count):
        sim.pass_time(60)
        if sim.work():
            busy.append(round((sim.now - START) / 60))
    return busy


def waiting(task):
    task = task.reload()
    return task.waiting_why, task.waiting_until and (task.waiting_until - START) / 60


@pytest.mark.slow
@pytest.mark.parametrize("overlap", ["skip", "queue", "replace", "allow"])
def test_due_times_inside_make_one_task_at_its_end(sim, overlap):
    sim.add(schedule="1-59/2 * * * *", avoid=WINDOW, overlap=overlap)
    assert minutes(sim, 15) == [1, 3, 5, 7, 9]
    assert waiting(Task.get(Task.finished_at.is_null())) == ("avoid", 20)
    assert minutes(sim, 8) == [20, 21, 23]
    [folded] = Task.select().where(Task.status == "skipped")
    assert (folded.reason["code"], folded.more_firings + 1) == ("timing.avoided", 4)
    assert Task.select().where(Task.status == "succeeded").count() == 8 and not Message.select().count()


def test_a_batch_finishes_its_item_and_starts_no_other(sim):
    sim.declare(BATCH)
    task = sim.start(sim.add(avoid=WINDOW))
    sim.commit()
    sim.end(sim.running[0])
    sim.pass_time(600)
    sim.commit()
    assert waiting(task) == (None, None)
    sim.complete_on_hot_path(sim.running[:1])
    assert sim.running == []


def test_a_batch_goes_on_after_the_window_and_after_a_crash_in_it(sim):
    sim.declare(BATCH)
    task = sim.start(sim.add(avoid=WINDOW))
    sim.commit()
    sim.end(sim.running[0])
    sim.pass_time(660)
    sim.lose_all_workers_but("two")
    sim.running.clear()
    assert minutes(sim, 8) == [] and waiting(task) == ("avoid", 20)
    assert minutes(sim, 1) == [20] and task.reload().done == 3


def test_more_tasks_than_one_commit_advances_all_stop(sim):
    for n in range(55):
        sim.start(sim.add(f"job{n}", avoid=WINDOW))
    sim.commit(claim=False)
    sim.commit(claim=False)
    sim.pass_time(600)
    assert sim.commit().to_start == []


def test_a_backoff_and_a_retry_wait_for_its_end(sim):
    job = sim.add(avoid=WINDOW, retries=1, backoff="11m")
    backing_off, failed = sim.start(job), sim.start(sim.add("other", avoid=WINDOW, retries=0))
    sim.work(lambda attempt: True)
    assert minutes(sim, 12) == []
    sim.do(retry, failed)
    assert minutes(sim, 8) == [20]
    assert [task.reload().status for task in (backing_off, failed)] == ["succeeded"] * 2


@pytest.mark.parametrize("stop", ["cancel", "pause"])
def test_the_held_task_can_be_stopped(sim, stop):
    job = sim.add(schedule="11,13 * * * *", avoid=WINDOW)
    minutes(sim, 11)
    [task] = sim.open_tasks(job)
    sim.do(*{"cancel": (cancel, task), "pause": (jobs.pause, job)}[stop])
    assert minutes(sim, 10) == [] and task.reload().status == "cancelled"


def test_skip_counts_a_due_time_inside(sim):
    job = sim.add(schedule="11,25 * * * *", avoid=WINDOW)
    sim.do(jobs.skip, job, 1)
    assert minutes(sim, 25) == [25]


def test_an_edit_frees_the_task_and_its_deadline_counts_from_its_start(sim):
    job = sim.add(avoid=WINDOW, deadline="1m")
    sim.pass_time(600)
    task = sim.start(job)
    assert minutes(sim, 3) == []
    sim.do(jobs.edit, job, options={"deadline": "1m"})
    assert sim.work() and task.reload().status == "succeeded"


def test_catching_up_makes_one_task_for_a_window(sim):
    sim.add(schedule="*/2 * * * *", avoid=WINDOW, catchup="all")
    sim.pass_time(25 * 60)
    assert len(sim.work()) == 4 + 1 + 3


def test_a_monitor_stays_quiet_in_the_window_and_alerts_after_it(sim):
    job = sim.add(schedule="8,12,14 * * * *", skill="monitor", params={"grace": "3m"}, avoid=WINDOW)
    minutes(sim, 22)
    assert not Message.select().count() and len(sim.open_tasks(job)) == 1
    minutes(sim, 1)
    assert [each.kind for each in Message.select()] == ["silent"]


def test_a_monitors_failure_in_the_window_is_only_recorded(sim):
    job = sim.add(schedule="daily at 5:00", skill="monitor", avoid=WINDOW)
    sim.pass_time(700)
    sim.do(pings.ping, job, "fail")
    assert Task.get().status == "failed" and not Message.select().count()


def test_jitter_spreads_the_starts_and_keeps_each(sim):
    for n in range(20):
        sim.add(f"job{n}", "daily at 0:01", jitter="5m")
    sim.pass_time(60)
    sim.commit()
    starts = [waiting(task) for task in Task.select().order_by(Task.id)]
    assert all(why == "jitter" and 1 < at <= 6 for why, at in starts) and len(set(starts)) == 20
    sim.lose_all_workers_but("two")
    minutes(sim, 5)
    for task, (_, at) in zip(Task.select().order_by(Task.id), starts, strict=True):
        assert task.scheduled_at == START + 60 and 0 <= task.started_at - START - at * 60 < 60


def test_jitter_makes_no_firing_be_skipped_and_keeps_no_person_waiting(sim):
    job = sim.add(schedule="*/2 * * * *", jitter="1h")
    sim.start(job)
    assert sim.work()
    assert minutes(sim, 7) == [3, 5, 7]
