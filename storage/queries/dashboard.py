"""What the dashboard and the metrics read. Each query follows an index, and none grows with the history."""

from typing import NamedTuple

from peewee import fn

from storage.db.database import execute
from storage.models import Attempt, Item, Job, Task
from storage.outbox import Incident, Message


class Run(NamedTuple):
    """As much of a task as a chart needs."""

    id: int
    job_id: int
    status: str
    scheduled_at: float
    started_at: float | None
    finished_at: float | None

    def seconds(self, now: float) -> float:
        return max((self.finished_at or now) - self.started_at, 0) if self.started_at else 0


_RUNS = f"SELECT {', '.join(Run._fields)} FROM task"
_BEGUN = "finished_at IS NULL AND status != 'queued'"


def last_runs(job_id: int, most: int) -> list[Run]:
    """Oldest first."""
    rows = execute(f"{_RUNS} WHERE job_id = ? ORDER BY id DESC LIMIT ?", (job_id, most)).fetchall()
    return [Run(*row) for row in reversed(rows)]


def ended_since(since: float, most: int) -> list[Run]:
    """Newest first."""
    query = f"{_RUNS} WHERE finished_at >= ? ORDER BY finished_at DESC LIMIT ?"
    return [Run(*row) for row in execute(query, (since, most))]


def under_way(most: int) -> list[Task]:
    """Tasks that have begun and not ended, the oldest first."""
    ids = sorted(row[0] for row in execute(f"SELECT id FROM task WHERE {_BEGUN}"))
    return list(Task.select().where(Task.id.in_(ids[:most])).order_by(Task.id))


def page_of_tasks(job_id: int | None, before: int | None, most: int) -> list[Task]:
    """Newest first."""
    query = Task.select().order_by(Task.id.desc()).limit(most)
    query = query.where(Task.job_id == job_id) if job_id else query
    return list(query.where(Task.id < before) if before else query)


def batches(task_id: int, first: int, last: int) -> dict[int, dict[str, int]]:
    """How many items of each batch have each status, among the items with these numbers."""
    mine = "SELECT batch, status FROM item WHERE task_id = ? AND number BETWEEN ? AND ?"
    query = (
        f"SELECT batch, status, count(*) FROM ({mine} AND not_before = 0"
        " AND status IN ('pending', 'running', 'done', 'skipped', 'failed')"
        f" UNION ALL {mine} AND status = 'pending' AND not_before > 0) AS some_items"
        " GROUP BY batch, status ORDER BY batch"
    )
    found: dict[int, dict[str, int]] = {}
    for batch, status, count in execute(query, (task_id, first, last) * 2):
        found.setdefault(batch, {})[status] = count
    return found


def attempts(task_id: int, most: int, *, anomalies: bool) -> list[tuple[Attempt, Item | None]]:
    """The newest of those that went wrong, or else of those that left output, each with its item."""
    wanted = Attempt.reason.is_null(False) if anomalies else fn.length(Attempt.output) > 0
    found = list(
        Attempt.select().where((Attempt.task_id == task_id) & wanted).order_by(Attempt.id.desc()).limit(most)
    )
    items = {item.id: item for item in Item.select().where(Item.id.in_([each.item_id for each in found]))}
    return [(each, items.get(each.item_id)) for each in found]


class Open(NamedTuple):
    tasks: int = 0
    items_left: int = 0
    created_at: float | None = None  # the oldest
    last_heartbeat: float | None = None  # the oldest of those that wait for nothing


def open_by_status() -> dict[str, Open]:
    query = (
        "SELECT status, count(*), sum(total - done - skipped - failed), min(created_at),"
        " min(CASE WHEN waiting_why IS NULL THEN last_heartbeat END)"
        " FROM task WHERE finished_at IS NULL GROUP BY status"
    )
    return {status: Open(count, int(left), *times) for status, count, left, *times in execute(query)}


def ended_by_status(since: float) -> dict[str, int]:
    return dict(execute("SELECT status, count(*) FROM task WHERE finished_at >= ? GROUP BY status", (since,)))


def attempts_by_worker() -> dict[str, int]:
    return dict(execute("SELECT worker, count(*) FROM item WHERE worker IS NOT NULL GROUP BY worker"))


def unanswered(now: float) -> list[Message]:
    """Alerts that still ask for a human, newest first. Those about the service age out instead."""
    waiting = Incident.opened_at.is_null(False) & ~Incident.acked & Job.key.is_null(False)
    incidents = Incident.select(Incident.alert_id).join(Job, on=Job.id == Incident.job_id).where(waiting)
    no_job = Message.select().where(Message.job_id.is_null()).order_by(Message.id.desc()).limit(50)
    fresh = [each for each in no_job if each.kind == "service" and each.created_at > now - 86400]
    found = [
        *Message.select().where(Message.id.in_(incidents)),
        *(each for each in fresh if not each.acked_at and not each.data.get("test")),
    ]
    return sorted(found, key=lambda each: each.id, reverse=True)


def newest_task_id() -> int:
    return int(execute("SELECT max(id) FROM task").fetchone()[0] or 0)
