"""A task's forecast, and what became of its `finish_by`, in words."""

from collections.abc import Iterator, Mapping

from scheduler.config import Catalog
from scheduler.lifecycle import workload
from scheduler.reasons import Reason, make_reason
from storage import finish_times
from storage.models import Job, Task
from storage.queries import speed


def finish(task: Task, catalog: Catalog, now: float) -> Reason | None:
    """Return when an open task should finish, with the range, or None if there is no forecast."""
    found = workload.finish_of(task, catalog, now)
    return make_reason("forecast.finish", **found.rounded(now)._asdict()) if found else None


def dropped_for_target(task: Task) -> bool:
    """Tell whether it was `finish_by`, and not `window`, that cost the task optional steps."""
    return bool(task.degraded and task.dropping)


def outcome(task: Task) -> Reason:
    """Return how a task stands that was at risk of missing `finish_by`."""
    assert task.finish_by
    count = speed.count_degraded(task.id) if task.degraded else 0
    dropped = make_reason("forecast.dropped", count=count) if count else None
    data = {"task": task.label, "target": task.finish_by, "dropped": dropped}
    if task.finished_at is None:
        return make_reason("forecast.at_risk", **data)
    if task.finished_at > task.finish_by:
        return make_reason("forecast.ended_late", late=task.finished_at - task.finish_by, **data)
    return make_reason("forecast.on_time", at=task.finished_at, **data)


def findings(task: Task, catalog: Catalog, now: float) -> Iterator[Reason]:
    """Yield what `why` says of a task with `finish_by`."""
    if task.finish_by and not task.has_ended:
        expected = finish(task, catalog, now) or make_reason("forecast.no_data")
        yield make_reason("forecast.still_open", task=task.label, target=task.finish_by, finish=expected)
    if task.late_warning and not task.cancel_reason:
        yield outcome(task)


def for_digest(covered: Mapping[int, Job], since: float, now: float) -> list[Reason]:
    """Return a line for each job whose `finish_by` was at risk since a time, or is so for its next task."""
    latest = {task.job_id: task for task in finish_times.warned_tasks(since) if not task.cancel_reason}
    news = [(job_id, outcome(task)) for job_id, task in latest.items() if job_id in covered]
    news += [each for each in finish_times.early_warnings(now).items() if each[0] in covered]
    return [make_reason("alert.line", title=covered[job_id].name, why=why) for job_id, why in news]
