from datetime import UTC, datetime

import pytest

from scheduler import jobs as lifecycle
from scheduler.config import read_catalog
from scheduler.lifecycle import monitors
from scheduler.triggers import firings, pings
from storage import jobs, tasks
from storage.db import database
from storage.models import Task
from storage.outbox import Message
from storage.queries import work

MIDNIGHT = datetime(2027, 3, 1, tzinfo=UTC).timestamp()


class Watched:
    """A monitor with ten minutes of grace. Times are minutes after midnight, when it was added."""

    def __init__(self, catalog, schedule):
        self.catalog = catalog
        with database.transaction():
            lifecycle.add(catalog, MIDNIGHT, "backup", schedule, "monitor", {}, {})

    def at(self, minute, signal=None, rid=None):
        now = MIDNIGHT + minute * 60
        with database.transaction():
            firings.fire_overdue(jobs.by_name("backup"), self.catalog, now)
            for task_id in work.due_tasks(now, 100, None):
                monitors.await_ping(tasks.get(task_id), jobs.by_name("backup"), self.catalog, now)
            if signal == "pause":
                lifecycle.pause(jobs.by_name("backup"), self.catalog, now)
            elif signal is not None:
                pings.ping(jobs.by_name("backup"), self.catalog, now, signal, rid)


@pytest.mark.parametrize(
    ("schedule", "story", "statuses", "told"),
    [
        ("0 * * * *", [(60,), (69, 0), (71,)], "succeeded", ""),
        ("0 * * * *", [(59.8, 0), (60,), (71,)], "succeeded", ""),
        ("0 * * * *", [(30, 0), (60,), (70,)], "succeeded failed", "silent"),
        ("0 * * * *", [(60,), (70,), (75, 0)], "failed succeeded", "silent recovered"),
        ("0 * * * *", [(60,), (65, "start"), (74,), (74.5, 0)], "succeeded", ""),
        ("0 * * * *", [(60, "start"), (69, "start"), (70,)], "failed", "silent"),
        ("0 * * * *", [(60, 3)], "failed", "failed"),
        ("0 * * * *", [(60, "log"), (70,)], "failed", "silent"),
        ("0 * * * *", [(1, "start", "a"), (2, "start", "b"), (3, 0, "b")], "running succeeded", ""),
        ("0 * * * *", [(1, "start", "a"), (2, 0, "other")], "running succeeded", ""),
        ("0 * * * *", [(1, "start", "a"), (2, 0), (3, "start", "a"), (4, 0, "a")], "succeeded succeeded", ""),
        ("0 * * * *", [(60,), (61, "pause"), (62, 0), (63, "fail")], "succeeded", ""),
        ("0 * * * *", [(60,), (61, "pause"), (70,)], "cancelled", ""),
        ("* * * * *", [(n,) for n in range(1, 11)], "queued skipped", ""),
        ("every 100 minutes", [(40, 0), (100,), (111,), (140, 0), (200,), (211,)], "succeeded succeeded", ""),
        ("every 100 minutes", [(40, 0), (41, 0), (200,), (210,)], "succeeded succeeded failed", "silent"),
    ],
)
def test_stories(database, tmp_path, schedule, story, statuses, told):
    watched = Watched(read_catalog("", home=tmp_path, tz="UTC"), schedule)
    for step in story:
        watched.at(*step)
    assert [task.status for task in Task.select().order_by(Task.id)] == statuses.split()
    assert [message.kind for message in Message.select().order_by(Message.id)] == told.split()
