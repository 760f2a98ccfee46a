"""The only way in which a task ends."""

from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.lifecycle import events, snapshots
from scheduler.log import log
from scheduler.reasons import Reason
from storage import jobs, tasks
from storage.models import Task
from storage.states import TaskStatus


def finish(
    task: Task,
    catalog: Catalog,
    now: float,
    status: TaskStatus,
    reason: Reason | None,
    *,
    quiet: bool = False,
) -> None:
    """Give an open task its final status, and emit TaskEnded. None of its items may be running.

    `quiet` keeps alerts and notices about this ending from being posted. All else follows as usual.
    """
    job = jobs.by_id(task.job_id)
    snapshot = snapshots.find(task.id)
    options = snapshot.options if snapshot else options_of(job, catalog)
    tasks.end(task, status, reason, now)
    event = events.TaskEnded(task, job, options, catalog, now, quiet or task.has_own_report)
    log(
        "task ended",
        job=job.name,
        task=task.label,
        dispatch=task.dispatch_id,
        seconds=round(event.seconds, 3),
        status=status.value,
        anomalies=task.anomalies,
        reason=reason,
        **task.counts,
    )
    events.emit(event)
