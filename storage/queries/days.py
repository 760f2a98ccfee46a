"""A job's tasks by their due times, and the tasks of a backfill."""

from peewee import Expression

from storage.models import Task
from storage.states import TaskStatus, Trigger

_OPEN = Task.finished_at.is_null()


def tasks_due(job_id: int, start: float, end: float) -> list[Task]:
    """Return the job's tasks that were due in [start, end), but for trials. Only some columns are read."""
    return list(
        Task.select(Task.id, Task.status, Task.scheduled_at, Task.finished_at).where(
            (Task.job_id == job_id)
            & (Task.scheduled_at >= start)
            & (Task.scheduled_at < end)
            & (Task.trigger != Trigger.TRIAL)
            & Task.status.not_in([TaskStatus.SKIPPED, TaskStatus.MISSED])
        )
    )


def of_backfill(backfill_id: int) -> list[Task]:
    """Return a backfill's tasks, with those of the followers that it started, oldest first."""
    return list(Task.select().where(Task.backfill_id == backfill_id).order_by(Task.id))


def backfill_is_open(backfill_id: int) -> bool:
    """Tell whether any of its tasks is open. They end in order, so the search begins with the newest."""
    query = Task.select(Task.id).where((Task.backfill_id == backfill_id) & _OPEN)
    return query.order_by(Task.id.desc()).get_or_none() is not None


def open_backfill_tasks(job_id: int) -> list[Task]:
    """Return the job's open tasks that belong to any backfill, oldest first."""
    return list(Task.select().where(_open_backfills(job_id)).order_by(Task.id))


def count_open_backfill_tasks(job_id: int) -> int:
    return int(Task.select().where(_open_backfills(job_id)).count())


def _open_backfills(job_id: int) -> Expression:
    return (Task.job_id == job_id) & _OPEN & Task.backfill_id.is_null(False)
