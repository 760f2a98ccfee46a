"""Takes a job that runs only once off the list, when nobody needs to look at it any more."""

from scheduler.config import Catalog
from scheduler.definitions import schedule_of
from scheduler.lifecycle.events import TaskEnded
from scheduler.reasons import Refusal
from storage import jobs, task_queue
from storage.models import Job
from storage.states import TaskStatus


def retire_after_task(event: TaskEnded) -> None:
    """Retire the job if its task succeeded or was cancelled. One that failed stays until it is dealt with."""
    if event.task.status in (TaskStatus.SUCCEEDED, TaskStatus.CANCELLED):
        retire_if_over(event.job, event.catalog, event.now)


def retire_if_over(job: Job, catalog: Catalog, now: float) -> bool:
    """Remove a one-off job whose time has come and whose tasks have ended. Tells whether it did."""
    if job.origin != "chat" or job.is_removed or task_queue.open_upper_bound(job.id):
        return False
    try:
        schedule = schedule_of(job, catalog)
    except Refusal:
        return False
    if not schedule.once or schedule.next(job.reload().cursor) is not None:
        return False
    jobs.remove(job, now)
    return True
