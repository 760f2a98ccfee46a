"""Pings from a monitored job. Each belongs to a task that the clock has made, or else makes its own."""

import math
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from scheduler.config import Catalog
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle import delays, monitors
from scheduler.lifecycle.admit import Rejection, admit
from scheduler.lifecycle.finish import finish
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.schedules.rules import Interval
from storage import attempts, jobs, task_queue, tasks
from storage.models import Job, Task
from storage.states import TaskStatus, Trigger
from storage.task_queue import NewTask

Signal = Literal["start", "log", "fail"] | int  # a number is an exit status
_CLOCK_LAG = 30  # a due time this far back that our clock has yet to fire is still the one for a ping


def ping(
    job: Job, catalog: Catalog, now: float, signal: Signal, rid: str | None = None, body: str = ""
) -> None:
    """Store a ping, or refuse a `/start` that the backlog has no room for. `rid` is an ID for one run."""
    open_tasks = task_queue.open_of(job.id)
    if signal == "log":
        latest = open_tasks[-1] if open_tasks else task_queue.newest_of(job.id)
        if latest and body:
            attempts.record_ping(latest.id, now, None, body)
        return
    key, starting = f"rid:{rid}" if rid else None, signal == "start"
    task = _task_for(open_tasks, key, starting=starting) or _new_task(job, catalog, now, starting=starting)
    if not task:
        return
    # A second `/start` buys no more time, or a job that keeps starting and dying would never be noticed.
    tasks.note_ping(task, now)
    failure = _failure(signal, body)
    if body or failure:
        attempts.record_ping(task.id, now, failure, body)
    if not starting:
        tasks.count_monitored_run(task, succeeded=not failure)
        quiet = delays.window_end(options_of(job, catalog), catalog, now) is not None
        status = TaskStatus.FAILED if failure else TaskStatus.SUCCEEDED
        finish(task, catalog, now, status, failure, quiet=quiet)
        return
    if key and not task.key:
        task_queue.free_key(job.id, key)  # an earlier run may have had the same ID
        tasks.set_key(task, key)
    tasks.wake(task)


def _failure(signal: Signal, body: str) -> Reason | None:
    if signal in ("start", 0):
        return None
    tail = "\n".join(body.strip().splitlines()[-5:])[-500:]
    return make_reason(
        "reason.ping_fail" if signal == "fail" else "reason.ping_exit", status=signal, tail=tail
    )


def _task_for(open_tasks: list[Task], key: str | None, *, starting: bool) -> Task | None:
    """Return the open task that a ping belongs to: the one with its key, else the oldest that could be its.

    `/start` prefers a task that has not started, and any other ping one that has.
    """
    if key:
        for task in open_tasks:
            if task.key == key:
                return task
        open_tasks = [task for task in open_tasks if not task.key]
    preferred = [task for task in open_tasks if (task.started_at is None) == starting]
    return next(iter(preferred or open_tasks), None)


def _new_task(job: Job, catalog: Catalog, now: float, *, starting: bool) -> Task | None:
    """Make a task for a ping that none expects. A paused monitor takes none."""
    options = options_of(job, catalog)
    if not starting:
        # Its task ends in this transaction, and a failure must be heard however full the backlog is.
        options = replace(options, backlog=sys.maxsize)
    due = _due_time_near(job, catalog, now)
    [result] = admit(job, options, [NewTask(job.id, Trigger.PING, due or now)], catalog, now)
    if result is Rejection.PAUSED:
        return None
    if isinstance(result, Rejection):
        raise Refusal("task.backlog", job=job.name, backlog=options.backlog)
    if due:
        jobs.set_cursor(job, due)
    return tasks.get(result)


def _due_time_near(job: Job, catalog: Catalog, now: float) -> float | None:
    """Return the due time that a ping stands for, if the clock has yet to fire it."""
    if job.pause_ends(now):
        return None
    with suppress(Refusal):
        schedule = schedule_of(job, catalog)
        coming = schedule.next(max(job.cursor, job.paused_until, job.all_paused_until))
        gap = schedule.shortest_gap(now) or math.inf
        if isinstance(schedule.rule, Interval):
            # An interval counts from when it was written here, so the job's own runs may fall anywhere in it.
            early = gap
        else:
            early = min(monitors.allowance(job, catalog, "early"), gap / 4)
        late = min(_CLOCK_LAG, gap / 4)
        if coming and coming - early <= now <= coming + late:
            return coming
    return None
