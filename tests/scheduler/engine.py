"""The scheduler with no chat and no HTTP: a real database, a real worker, real processes."""

import time

import psutil

from scheduler import jobs
from scheduler.config import read_catalog
from scheduler.triggers import requests
from scheduler.worker.loop import WorkerLoop, WorkerSettings
from storage import discarded_folders, tasks
from storage.db import database
from storage.models import Item, Task
from storage.outbox import Message
from tests.world import wait_for


class Engine:
    def __init__(self, home):
        self.home, self.workers, self.outages = home, [], []
        (home / "inbox").mkdir(parents=True)
        self.declare("")

    def declare(self, toml):
        self.catalog = read_catalog(toml, home=self.home, tz="Asia/Shanghai")

    def do(self, function, subject, *args, now=None, **more):
        """Call one of the scheduler's `(subject, catalog, now, …)` functions on the row as it is now."""
        with database.transaction():
            return function(subject.reload(), self.catalog, now or time.time(), *args, **more)

    def add(self, name="job", schedule="manual", skill="s", params=None, now=None, **options):
        with database.transaction():
            return jobs.add(self.catalog, now or time.time(), name, schedule, skill, params or {}, options)

    def job(self, skill, **options):
        """The job `job`, of a skill `s` with this body, and a worker for it."""
        self.declare(f"[skills.s]\n{skill}")
        if not self.workers:
            self.work()
        return self.add(**options)

    def work(self, **setup):
        environ = {"PATH": "/usr/bin:/bin"}
        worker = WorkerLoop(
            WorkerSettings(step_environ=environ, **setup),
            lambda: self.catalog,
            lambda reason, _: self.outages.append(reason),
        )
        worker.start()
        self.workers.append(worker)
        return worker

    def start(self, job, **options):
        return tasks.get(self.do(requests.start, job, options=options))

    def run(self, job, **options):
        return self.ended(self.start(job, **options))

    def ended(self, task):
        return self.when(task, lambda task: task.finished_at)

    def when(self, task, condition):
        return wait_for(lambda: condition(now := task.reload()) and now)

    def receive(self, files):
        for name, text in files.items():
            (self.home / "inbox" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / "inbox" / name).write_text(text)

    def published(self):
        """The files under `out`, with any in staging folders, once the workers have removed theirs."""
        wait_for(lambda: all(each.has_ended() for each in self.workers) or not discarded_folders.oldest(1))
        folder = self.home / "out"
        return {
            str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()
        }

    def lines(self, name="trace"):
        return (self.home / name).read_text().split() if (self.home / name).exists() else []

    def close(self):
        for worker in self.workers:
            worker.stop(0)


def outbox(*kinds):
    return [row for row in Message.select().order_by(Message.id) if not kinds or row.kind in kinds]


def items_of(task):
    return list(Item.select().where((Item.task_id == task.id) & (Item.number > 0)).order_by(Item.number))


def tasks_of(job):
    return list(Task.select().where(Task.job_id == job.id).order_by(Task.id))


def is_dead(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
