"""The features by which tasks start, wait and end.

Some turn `unusual` off. A job's first tasks have less history to be compared with, which looks like growth.
"""

import asyncio

from bench.growth.features import feature
from bench.growth.meter import Meter
from bench.growth.site import CHAT, DAY
from bot import settings
from bot.alerts.sender import Sender
from bot.runtime import Runtime
from scheduler.triggers import requests
from storage.db import database
from storage.db.store import Store
from storage.models import Task
from storage.states import TaskStatus, Trigger
from tests.fakes.robots import FakeRobots
from tests.scheduler.lifecycle.simulation import FAILURE


def _succeeded():
    return Task.select().where(Task.status == TaskStatus.SUCCEEDED).count()


def _queue(site, job, count):
    site.do(requests.start_all, job, Trigger.WEBHOOK, [requests.TaskRequest()] * count)


def _run_queue(site, count, skill="report", **options):
    job = site.add(skill=skill, backlog=count, **options)
    with Meter(count) as meter:
        _queue(site, job, count)
        site.work()
    assert _succeeded() == count
    return meter.cost


@feature("tasks under overlap=allow", "task", 500)
def overlapping_tasks(site, count):
    return _run_queue(site, count, overlap="allow")


@feature("tasks under overlap=queue", "task", 100)
def queued_tasks(site, count):
    return _run_queue(site, count, overlap="queue")


@feature("tasks that wait for a resource", "task", 30)
def tasks_waiting_for_a_resource(site, count):
    return _run_queue(site, count, "encode", overlap="allow", unusual="off")


def _run_together(site, count, skill):
    with database.transaction():
        for number in range(count):
            _queue(site, site.add(f"job-{number}", skill=skill), 1)
    with Meter(count) as meter:
        site.work()
    assert _succeeded() == count
    return meter.cost


@feature("jobs that are due together", "job", 100)
def jobs_due_together(site, count):
    return _run_together(site, count, "report")


@feature("jobs that wait for a resource", "job", 30)
def jobs_waiting_for_a_resource(site, count):
    return _run_together(site, count, "encode")


@feature("jobs held back by a skill's concurrency", "job", 60)
def jobs_held_back_by_their_skill(site, count):
    return _run_together(site, count, "single")


@feature("ignore, with each number typed", "item", 300)
def ignoring(site, count):
    task = site.start_batch(site.add(skill="copy"), count)
    with database.transaction():
        database.execute(
            "UPDATE item SET status = 'failed', failure_number = number, fingerprint = id WHERE number > 0"
        )
        Task.update(failed=count, reason=FAILURE).execute()
    numbers = " ".join(str(number + 1) for number in range(count))
    with Meter(count) as meter:
        site.say(f"ignore {task.label} {numbers}")
    return meter.cost


@feature("sending, with many waiting", "message", 100)
def sending(site, count):
    async def send_all():
        robots = await FakeRobots().start()
        with_url = settings.load(site.environ | {"CRONBEAT_ALERT_URLS": robots.url("receiver")})
        runtime = Runtime(with_url, Store(), site.declarations)
        sender = Sender(runtime)
        with Meter(count) as meter:
            await sender.flush(600)
        for part in (sender, runtime.store, robots):
            await part.close()
        assert len(robots.got["receiver"]) == count
        return meter.cost

    with database.transaction():
        for number in range(count):
            site.start(site.add(f"job-{number}", skill="report", retries=0))
    site.work(fails=lambda attempt: True)
    return asyncio.run(send_all())


@feature("checkpoints, with a retry", "item", 60)
def checkpoints(site, count):
    def fails_once(attempt):
        return attempt.claim.resume and attempt.claim.attempt == 1 and attempt.claim.number % 5 == 0

    task = site.start_batch(site.add(skill="resume"), count)
    with Meter(count) as meter:
        while not task.reload().has_ended:
            site.work(fails_once)
            site.now += 10
    assert task.reload().done == count
    return meter.cost


@feature("resources", "item", 60)
def resources(site, count):
    task = site.start_batch(site.add(skill="render"), count)
    with Meter(count) as meter:
        site.work()
    assert task.reload().done == count
    return meter.cost


@feature("approvals, in one task", "question", 60)
def approvals(site, count):
    task = site.start_batch(site.add(skill="review", chats=[CHAT]), count)
    with Meter(count) as meter:
        site.work()
        site.say(f"approve {task.label}")
        site.work()
    assert task.reload().done == count
    return meter.cost


@feature("approvals, a task for each", "question", 40)
def approvals_in_many_tasks(site, count):
    job, site.listed = site.add(skill="review", chats=[CHAT], backlog=count, unusual="off"), ["clip.mp4"]
    with Meter(count) as meter:
        _queue(site, job, count)
        site.work()
        site.say("approve job")
        site.work()
    assert _succeeded() == count
    return meter.cost


@feature("backfill", "day", 36)
def backfill(site, count):
    site.add(schedule="0 1 * * *", skill="report", unusual="off")
    with Meter(count) as meter:
        site.say(f"backfill job {count} days ago to yesterday")
        site.work()
    assert _succeeded() == count
    return meter.cost


@feature("after A and B", "round", 20)
def after_two_jobs(site, count):
    leaders = [site.add(name, skill="report", unusual="off") for name in ("a", "b")]
    site.add("c", "after a and b", "report", unusual="off")
    with Meter(count) as meter:
        for _ in range(count):
            for leader in leaders:
                site.start(leader)
            site.work()
    assert _succeeded() == 3 * count
    return meter.cost


@feature("after A, with many followers", "follower", 50)
def many_followers(site, count):
    leader = site.add("a", skill="report")
    with Meter(count) as meter:
        for number in range(count):
            site.add(f"job-{number}", "after a", "report")
        site.start(leader)
        site.work()
    assert _succeeded() == count + 1
    return meter.cost


@feature("unusual, as the history grows", "task", 220)
def unusual(site, count):
    """Only the last fifty tasks are measured, when the 40 days of history that are compared are full."""

    def run_tasks(how_many):
        for _ in range(how_many):
            site.start(job)
            [attempt] = site.commit().to_start
            site.now += 10
            site.end(attempt)
            site.now += DAY / 4 - 10

    job = site.add(skill="report")
    run_tasks(count - 50)
    with Meter(50) as meter:
        run_tasks(50)
    assert _succeeded() == count
    return meter.cost
