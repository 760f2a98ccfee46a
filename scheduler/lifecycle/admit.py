"""The one way in: every trigger's task joins its job's queue here."""

from collections.abc import Sequence

from scheduler.config import Options
from scheduler.log import log_each
from storage import tasks
from storage.models import Job
from storage.tasks import New


def room(job: Job, options: Options, wanted: int = 1) -> int:
    """How many of the wanted tasks the backlog still takes."""
    if tasks.open_span(job.id) + wanted <= options.backlog:  # which saves counting them
        return wanted
    return min(wanted, max(options.backlog - tasks.count_queued(job.id), 0))


def enqueue(job: Job, options: Options, new: Sequence[New], now: float) -> list[int]:
    """A job runs one task at a time, unless `overlap` is `allow`."""
    if not new:
        return []
    if options.overlap != "allow":
        ahead = tasks.open_span(job.id)
        new = [task._replace(blocked=bool(ahead or place)) for place, task in enumerate(new)]
    made = tasks.queue(new, now)
    log_firings([job.name] * len(new), new, made)
    return [task_id for task_id, _ in made]


def log_firings(names: Sequence[str], new: Sequence[New], made: Sequence[tuple[int, str]]) -> None:
    """The lines are put together later, by the log's own thread, so that no firing waits for them."""
    lines = (
        {"job": name, "task": f"T{task_id}", "dispatch": dispatch}
        | {"trigger": task.trigger, "scheduled_at": task.scheduled_at}
        for name, task, (task_id, dispatch) in zip(names, new, made, strict=True)
    )
    log_each("firing", lines)
