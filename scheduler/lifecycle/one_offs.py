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
    """Remove a one-off job from a chat whose time has come and whose tasks have ended. Tells if it did."""
    if job.origin != "chat" or job.is_removed or not is_over(job, catalog, now):
        return False
    jobs.remove(job, now)
    return True


def is_over(job: Job, catalog: Catalog, now: float) -> bool:
    """Tell whether a job runs only once, has no open task, and its time was accounted for or paused over."""
    try:
        schedule = schedule_of(job, catalog)
    except Refusal:
        return False
    if not schedule.once or task_queue.open_upper_bound(job.id):
        return False
    job = job.reload()
    paused_up_to = min(max(job.paused_until, job.all_paused_until), now)
    return schedule.next(max(job.cursor, paused_up_to)) is None
