"""The scheduler's features, each on a new site. A case does `count` units of work, and returns the cost.

Some turn `unusual` off. A job's first tasks have less history to be compared with, which looks like growth.
"""

import asyncio
import io
import os
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from bench.growth.meter import Meter
from bench.growth.site import CHAT, new_site
from bot import settings
from bot.alerts.sender import Sender
from bot.cli.transfer import import_
from bot.runtime import Runtime
from scheduler import jobs
from scheduler.executor.source_files import SourceFiles
from scheduler.triggers import requests
from scheduler.triggers.new_files import offers
from scheduler.worker import retention as removals
from scheduler.worker.loop import WorkerLoop, WorkerSettings
from storage import outbox, pruning, retention
from storage.db import database
from storage.db.store import Store
from storage.messages import Said
from storage.models import OutputName, Task
from storage.output_names import identity_text
from storage.states import TaskStatus, Trigger
from tests.fakes.robots import FakeRobots
from tests.scheduler.lifecycle.simulation import FAILURE

DAY = 86400


class Feature(NamedTuple):
    name: str
    unit: str
    small: int  # the large size is ten times this
    run: Callable


FEATURES = []


def feature(name, unit, small):
    def register(run):
        FEATURES.append(Feature(name, unit, small, run))
        return run

    return register


def measure(case, count):
    with new_site() as site:
        return case.run(site, count)


def _succeeded():
    return Task.select().where(Task.status == TaskStatus.SUCCEEDED).count()


def _queue(site, job, count):
    site.do(requests.start_all, job, Trigger.WEBHOOK, [requests.TaskRequest()] * count)


def _run_queue(site, count, **options):
    job = site.add(skill="report", backlog=count, **options)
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


@feature("jobs that are due together", "job", 100)
def jobs_due_together(site, count):
    with database.transaction():
        for number in range(count):
            _queue(site, site.add(f"job-{number}", skill="report"), 1)
    with Meter(count) as meter:
        site.work()
    assert _succeeded() == count
    return meter.cost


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


@feature("an import's preview", "line", 70)
def previewing(site, count):
    lines = (f"{number % 60} {number // 60} * * * /srv/backup.sh {number}\n" for number in range(count))
    (site.home / "crontab").write_text("".join(lines))
    with (
        patch.dict(os.environ, site.environ),
        redirect_stdout(io.TextIOWrapper(io.BytesIO())),
        Meter(count) as meter,
    ):
        import_(str(site.home / "crontab"), as_json=True)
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


@feature("unusual, as the history grows", "task", 150)
def unusual(site, count):
    """Only the last fifty tasks are measured, when the history that is compared has its full length."""

    def run_tasks(how_many):
        for _ in range(how_many):
            site.start(job)
            [attempt] = site.commit().to_start
            site.now += 10
            site.end(attempt)
            site.now += 3590

    job = site.add(skill="report")
    run_tasks(count - 50)
    with Meter(50) as meter:
        run_tasks(50)
    assert _succeeded() == count
    return meter.cost


@feature("new files", "file", 500)
def new_files(site, count):
    job, skill = site.add(schedule="on new files", skill="copy"), site.catalog.skill("copy")
    settled = {str(path): path.stat() for path in site.receive(count)}
    with Meter(count) as meter:
        offers.record(job.id, settled)
        offer = offers.Offer(job, site.catalog, SourceFiles.of(skill.source, skill.output), lambda: None)
        assert offer.choose() and offer.admit(site.catalog, site.now)
    return meter.cost


@feature("keep", "old result", 100)
def keep(site, count):
    task = site.start(site.add(skill="copy"))
    site.say(f"cancel {task.label}")
    with database.transaction():
        for age, path in enumerate(site.receive(count + 1)):
            found = path.stat()
            identity = identity_text([found.st_ino, found.st_size, found.st_mtime_ns])
            result = {"job_id": task.job_id, "task_id": task.id, "due_at": task.scheduled_at - age * DAY}
            OutputName.create(path=str(path), owner="job", identity=identity, **result)
        retention.request(task, 1, str(site.home / "inbox"))
    with Meter(count) as meter:
        removals.remove_old_results()
    assert len(os.listdir(site.home / "inbox")) == 1
    return meter.cost


def _run_on_real_worker(site, skill, count):
    """Run a batch of files with real processes. The cost is the service's own, without theirs."""
    site.receive(count)
    job = site.add(skill=skill, chats=[CHAT])
    worker = WorkerLoop(WorkerSettings(step_environ=dict(os.environ)), lambda: site.catalog)
    worker.start()
    site.now = time.time()
    try:
        with Meter(count) as meter:
            task = site.start(job)
            while not task.reload().has_ended:
                time.sleep(0.1)
    finally:
        worker.stop(0)
    assert task.reload().done == count, task.reload().reason
    return meter.cost


@feature("items that share an output name", "item", 200)
def shared_output_name(site, count):
    cost = _run_on_real_worker(site, "result", count)
    assert len(os.listdir(site.home / "out")) == count
    return cost


@feature("send", "item", 100)
def send(site, count):
    return _run_on_real_worker(site, "post", count)


@feature("pruning", "removed job", 100)
def pruning_removed_jobs(site, count):
    with database.transaction():
        added = [site.add(f"job-{number}", skill="report") for number in range(count)]
        for job in added:
            outbox.post(Said("hello"), site.now, job.id, site.start(job).id)
    site.work()
    for job in added:
        site.do(jobs.remove, job)
    with Meter(count) as meter:
        pruning.prune(site.now + 100 * DAY, 90 * DAY, 10**9, 10**9)
    assert not Task.select().exists()
    return meter.cost
