"""The one way in: every trigger's task joins its job's queue here."""

from collections.abc import Sequence

from scheduler.log import log
from scheduler.skills import Options
from storage import tasks
from storage.models import Job
from storage.tasks import New


def is_full(job: Job, options: Options) -> bool:
    return tasks.open_span(job.id) >= options.backlog and tasks.count_queued(job.id) >= options.backlog


def enqueue(job: Job, options: Options, new: Sequence[New], now: float) -> list[int]:
    """A job runs one task at a time, unless `overlap` is `allow`."""
    if not new:
        return []
    if options.overlap != "allow":
        ahead = tasks.open_span(job.id)
        new = [task._replace(blocked=bool(ahead or place)) for place, task in enumerate(new)]
    made = tasks.queue(new, now)
    for task, (task_id, dispatch) in zip(new, made, strict=True):
        log_firing(job.name, task, task_id, dispatch)
    return [task_id for task_id, _ in made]


def log_firing(job: str, new: New, task_id: int, dispatch: str) -> None:
    log(
        "firing",
        job=job,
        task=f"T{task_id}",
        dispatch=dispatch,
        trigger=new.trigger,
        scheduled_at=new.scheduled_at,
    )
