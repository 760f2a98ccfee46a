"""What a digest says about the tasks that ended since a time."""

from typing import NamedTuple

from peewee import fn

from storage.models import Task
from storage.states import TaskStatus


class Endings(NamedTuple):
    """The tasks of one job that ended with one status."""

    job_id: int
    status: TaskStatus
    firings: int
    items_done: int


def endings(since: float) -> list[Endings]:
    sums = Task.select(Task.job_id, Task.status, fn.SUM(Task.more_firings + 1), fn.SUM(Task.done))
    rows = sums.where(Task.finished_at >= since).group_by(Task.job_id, Task.status).tuples().execute()
    return [Endings(job_id, status, int(firings), int(items)) for job_id, status, firings, items in rows]


def set_aside(since: float) -> dict[int, int]:
    """Return for each job how many files its last task left out. A sum would count a file once a task."""
    ran = (Task.finished_at >= since) & Task.started_at.is_null(False)
    last = Task.select(fn.MAX(Task.id)).where(ran).group_by(Task.job_id)
    query = Task.select(Task.job_id, Task.set_aside).where(Task.id.in_(last) & (Task.set_aside > 0))
    return dict(query.tuples().execute())
