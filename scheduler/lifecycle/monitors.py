"""The tasks of monitors: jobs that run elsewhere. The clock makes them as any other, and pings end them."""

from typing import Literal

from scheduler import fields
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.lifecycle import anomalies, delays
from scheduler.lifecycle.finish import finish
from scheduler.reasons import make_reason
from storage import tasks
from storage.messages import SilentAlert
from storage.models import Job, Task
from storage.states import TaskStatus

_WRONG_CLOCK = 60  # no task is made this long before its due time, unless the clock was ahead


def allowance(job: Job, catalog: Catalog, param: Literal["grace", "early"]) -> float:
    """Return the seconds by which a monitor's ping may be late (`grace`), or ahead of its time (`early`)."""
    return fields.duration(catalog.snapshot(job.skill, job.params).params[param])


def await_ping(task: Task, job: Job, catalog: Catalog, now: float) -> None:
    """Let the task wait for its ping, and fail it with a `silent` alert once the grace has run out."""
    grace = allowance(job, catalog, "grace")
    until = (task.started_at or task.scheduled_at) + grace
    options = options_of(job, catalog)
    if end := delays.window_end(options, catalog, until):  # it gets its grace anew after a window to avoid
        until = end + grace
    if now >= until and (end := delays.window_end(options, catalog, now)):
        until = end
    if not task.started_at and task.scheduled_at > now + _WRONG_CLOCK:
        finish(task, catalog, now, TaskStatus.CANCELLED, make_reason("reason.clock_was_ahead"))
    elif now < until:
        tasks.expect_run(task, until)
    elif job.pause_ends(now):
        finish(task, catalog, now, TaskStatus.CANCELLED, make_reason("hook.paused_meanwhile"))
    else:
        reason = make_reason("reason.no_end" if task.started_at else "reason.no_ping", grace=grace)
        tasks.count_monitored_run(task, succeeded=False)
        tasks.note_alert(task, SilentAlert.kind)
        anomalies.alert(SilentAlert, task, now, reason)
        finish(task, catalog, now, TaskStatus.FAILED, reason, quiet=True)
