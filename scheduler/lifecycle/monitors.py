"""Jobs that run elsewhere. The clock makes their tasks as it does any other, and pings do their work."""

from contextlib import suppress
from typing import Literal

from scheduler import fields
from scheduler.config import Catalog
from scheduler.definitions import schedule_of
from scheduler.lifecycle import anomalies, finish
from scheduler.lifecycle.admit import log_firings
from scheduler.reasons import Refusal, make_reason
from scheduler.schedules.rules import Interval
from storage import items, tasks
from storage.db.table import NEVER
from storage.models import Job, Task
from storage.tasks import New

SKILL = "monitor"
_CLOCK_SKEW = 30  # a ping this much ahead of a due time is for that time


def watch(task: Task, job: Job, catalog: Catalog, now: float) -> None:
    """Wait for the ping, for the grace after the due time or after `/start`."""
    until = (task.started_at or task.scheduled_at) + _grace(job, catalog)
    if now < until:
        task.change(wake_at=until, waiting_why="ping", waiting_until=until, total=1)
        return
    if job.pause_ends(now):
        finish.close(task, catalog, now, "cancelled", make_reason("hook.paused_meanwhile"))
        return
    reason = make_reason("reason.no_end" if task.started_at else "reason.no_ping", grace=_grace(job, catalog))
    task.change(anomalies=1, alerted=["silent"], total=1, failed=1)
    anomalies.alert("silent", task, now, reason)
    finish.close(task, catalog, now, "failed", reason, quietly=True)


def ping(
    job: Job,
    catalog: Catalog,
    now: float,
    signal: Literal["start", "log", "fail"] | int,
    rid: str | None = None,
    body: str = "",
) -> None:
    """Take a ping, where a number is an exit status."""
    waiting = tasks.open_of(job.id)
    if signal == "log":
        task = waiting[-1] if waiting else tasks.newest_of(job.id)
        if task and body:
            items.log_attempt(task.id, None, now, None, body)
        return
    task = _match(waiting, rid and f"rid:{rid}", starting=signal == "start")
    if not task and job.pause_ends(now):
        return
    task = task or _new_task(job, catalog, now)
    # A second `/start` buys no more time, or a job that keeps starting and dying would never be noticed.
    task.change(started_at=task.started_at or now, last_heartbeat=now, batch=1, total=1)
    reason = None
    if signal not in ("start", 0):
        tail = "\n".join(body.strip().splitlines()[-5:])[-500:]
        reason = make_reason(
            "reason.ping_fail" if signal == "fail" else "reason.ping_exit", status=signal, tail=tail
        )
    if body or reason:
        items.log_attempt(task.id, None, now, reason, body)
    if signal == "start":
        if rid and not task.key:
            tasks.with_keys(job.id, [f"rid:{rid}"], since=NEVER)  # an earlier run gives this rid up
            task.change(key=f"rid:{rid}")
        tasks.wake(task, status="running")
    else:
        task.change(done=int(not reason), failed=int(bool(reason)), anomalies=int(bool(reason)))
        finish.close(task, catalog, now, "failed" if reason else "succeeded", reason)


def _match(waiting: list[Task], rid: str | None, *, starting: bool) -> Task | None:
    """The run with this `rid`; else one that has not begun, or any if there are no `rid`s to tell by."""
    rids = [task.key for task in waiting]
    if rid and rid in rids:
        return waiting[rids.index(rid)]
    fitting = [task for task, its in zip(waiting, rids, strict=True) if not (rid and its)]
    return min(fitting, key=lambda task: (task.started_at is None) != starting, default=None)


def _new_task(job: Job, catalog: Catalog, now: float) -> Task:
    due = now
    with suppress(Refusal):
        schedule = schedule_of(job, catalog)
        coming = schedule.next(max(job.cursor, job.paused_until, job.all_paused_until))
        gap = schedule.shortest_gap(now) or 4 * _CLOCK_SKEW
        skew = min(_CLOCK_SKEW, gap / 4)
        # An interval counts from when it was written here, so the job's own runs may fall anywhere in it.
        if coming and -skew <= coming - now <= (gap if isinstance(schedule.rule, Interval) else skew):
            job.change(cursor=(due := coming))
    new = New(job.id, "ping", due)
    [(task_id, dispatch)] = tasks.queue([new], now)
    log_firings([job.name], [new], [(task_id, dispatch)])
    return tasks.get(task_id)


def _grace(job: Job, catalog: Catalog) -> float:
    return fields.duration(catalog.snapshot(SKILL, job.params).params["grace"])
