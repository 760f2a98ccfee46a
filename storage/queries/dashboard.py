"""What the dashboard and the metrics read. Each query follows an index, and none grows with the history."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from peewee import Case, fn

from storage.messages import MessageKind
from storage.models import Item, Job, Task
from storage.outbox import Incident, Message
from storage.outbox.models import Target
from storage.states import ItemStatus, TaskStatus


class Run(NamedTuple):
    """As much of a task as a chart needs."""

    id: int
    job_id: int
    status: TaskStatus
    scheduled_at: float
    started_at: float | None
    finished_at: float | None

    def seconds(self, now: float) -> float:
        """Return how long it took, or has taken so far."""
        if not self.started_at:
            return 0
        return max((self.finished_at or now) - self.started_at, 0)


_RUN_COLUMNS = [getattr(Task, name) for name in Run._fields]


def last_runs(job_id: int, most: int) -> list[Run]:
    """Return a job's latest tasks, the oldest of them first."""
    query = Task.select(*_RUN_COLUMNS).where(Task.job_id == job_id).order_by(Task.id.desc()).limit(most)
    return [Run(*row) for row in _tuples(query)][::-1]


def under_way(most: int) -> list[Task]:
    """Return the tasks that have begun and not ended, the oldest first."""
    begun = Task.select(Task.id).where(Task.finished_at.is_null() & (Task.status != TaskStatus.QUEUED))
    ids = sorted(task.id for task in begun)  # with ORDER BY, SQLite would walk the whole table
    return list(Task.select().where(Task.id.in_(ids[:most])).order_by(Task.id))


def page_of_tasks(
    job_id: int | None, before: int | None, most: int, statuses: Sequence[TaskStatus] = ()
) -> list[Task]:
    """Return the tasks of one job or of all, newest first, with IDs below `before`.

    With no `statuses`, tasks of any status are returned.
    """
    query = Task.select().order_by(Task.id.desc()).limit(most)
    if job_id:
        query = query.where(Task.job_id == job_id)
    if before:
        query = query.where(Task.id < before)
    if statuses:
        query = query.where(Task.status.in_(statuses))
    return list(query)


def batches(task_id: int, first: int, last: int) -> dict[int, Counter[ItemStatus]]:
    """Count the items with numbers from `first` to `last`, by batch and status."""
    # The index has the status and `not_before` ahead of the number, so each query spells both out.
    ready = Item.status.in_(list(ItemStatus)) & (Item.not_before == 0)
    waiting = (Item.status == ItemStatus.PENDING) & (Item.not_before > 0)
    counts: dict[int, Counter[ItemStatus]] = defaultdict(Counter)
    for state in (ready, waiting):
        wanted = (Item.task_id == task_id) & state & Item.number.between(first, last)
        query = Item.select(Item.batch, Item.status, fn.COUNT(Item.id)).where(wanted)
        for batch, status, count in _tuples(query.group_by(Item.batch, Item.status)):
            counts[batch][status] += count
    return dict(sorted(counts.items()))


class OpenTotals(NamedTuple):
    """Figures over all the open tasks of one status."""

    tasks: int = 0
    items_left: int = 0
    created_at: float | None = None  # the oldest
    last_heartbeat: float | None = None  # the oldest of those that wait for nothing


def open_by_status() -> dict[TaskStatus, OpenTotals]:
    query = Task.select(
        Task.status,
        fn.COUNT(Task.id),
        fn.SUM(Task.total - Task.done - Task.skipped - Task.failed),
        fn.MIN(Task.created_at),
        fn.MIN(Case(None, [(Task.waiting_why.is_null(), Task.last_heartbeat)])),
    )
    rows = _tuples(query.where(Task.finished_at.is_null()).group_by(Task.status))
    return {status: OpenTotals(count, int(left), *times) for status, count, left, *times in rows}


def ended_by_status(since: float) -> dict[TaskStatus, int]:
    query = Task.select(Task.status, fn.COUNT(Task.id)).where(Task.finished_at >= since)
    return dict(_tuples(query.group_by(Task.status)))


def attempts_by_worker() -> dict[str, int]:
    query = Item.select(Item.worker, fn.COUNT(Item.id)).where(Item.worker.is_null(False))
    return dict(_tuples(query.group_by(Item.worker)))


def unanswered(now: float) -> list[Message]:
    """Return the alerts that still ask for a human, newest first. Those about the service age out instead."""
    waiting = Incident.opened_at.is_null(False) & ~Incident.acked & Job.key.is_null(False)
    incidents = Incident.select(Incident.alert_id).join(Job, on=Job.id == Incident.job_id).where(waiting)
    about_service = Message.select().where(Message.kind == MessageKind.SERVICE).order_by(Message.id.desc())
    fresh = [each for each in about_service.limit(200) if each.created_at > now - 86400]
    found = [*Message.select().where(Message.id.in_(incidents)), *filter(is_service_alert_open, fresh)]
    return sorted(found, key=lambda each: each.id, reverse=True)


def is_service_alert_open(alert: Message) -> bool:
    """Tell whether an alert about the service still asks for a look.

    It does not if it was a test, was acknowledged, or is about a target that has since taken a message.
    """
    if alert.acked_at or alert.data.get("test"):
        return False
    target = Target.fetch(alert.data["about"]) if alert.data.get("about") else None
    return not target or (target.failing_since is not None and target.failing_since <= alert.created_at)


def newest_task_id() -> int:
    return int(Task.select(fn.MAX(Task.id)).scalar() or 0)


def _tuples(query: Any) -> list[Any]:
    """Return a query's rows as tuples. peewee's annotations say that they are always models."""
    return list(query.tuples())
