"""Works out what a task waits for in its present stage, and when to look at it again."""

from typing import NamedTuple

from scheduler.config import Options
from storage import items, pipeline_items, tasks
from storage.models import Task
from storage.queries import progress, resources, work
from storage.states import NEVER, ItemStatus, Wait, WaitReason


class Wakeup(NamedTuple):
    ready_at: float | None  # since when a worker may claim an item
    wake_at: float | None  # the next time at which any of this can change by itself
    wait: Wait | None  # set only if nothing runs and nothing may be claimed


class _Items(NamedTuple):
    """Where the items of one stage stand."""

    running: bool
    claimable: bool
    wait: Wait | None  # the one that ends first


def next_wakeup(task: Task, options: Options, now: float, *, starts_at_once: bool) -> Wakeup | None:
    """Return what will move the task on, or None if its stage has nothing more to run.

    It also ends an outage that has lasted for `hold`. `starts_at_once` says that a claimed item would not
    wait for the due time in a supervisor, so that the task must.
    """
    deadline = NEVER
    if options.deadline and not task.stage_item:
        deadline = (task.opened_at or now) + options.deadline
    if now >= deadline and task.is_pipeline:  # an item that has begun may go through all its segments
        pipeline_items.leave_unstarted_for_next_task(task.id)
        deadline = NEVER
    running, claimable, wait = _look_at_items(task)
    if now >= deadline:  # what runs may finish, and the rest is left for the next task
        claimable, wait = False, None
    if not (running or claimable or wait):
        return None
    timers = [deadline, task.degrade_at, wait.until if wait else None]
    # A task that only waits for resources stays ready, so that whichever worker has a free slot finds it.
    awaited = resources.awaited_by(task.id) if task.uses_resources and not claimable else []
    if awaited:
        tasks.note_needs(task, awaited)
        claimable, wait = True, Wait(WaitReason.RESOURCE)

    if task.probe_at:
        outage_ends = (task.outage_since or 0) + options.hold
        timers.append(outage_ends)
        if now >= outage_ends:
            tasks.set_probe_time(task, None)
    if claimable and task.probe_at and (running or now < task.probe_at):
        claimable, wait = False, Wait(WaitReason.OUTAGE, task.probe_at)
    if claimable and task.disk_wait and now < task.disk_wait["until"]:
        claimable, wait = False, Wait(WaitReason.DISK_SPACE, task.disk_wait["until"])
    if claimable and starts_at_once and task.earliest_start(now) > now:
        claimable, wait = False, Wait(WaitReason.EXACT_START, task.scheduled_at)
    timers.append(wait.until if wait else None)

    return Wakeup(
        ready_at=(task.ready_at or now) if claimable else None,
        wake_at=min((at for at in timers if at and now < at < NEVER), default=None),
        wait=None if running or (claimable and not awaited) else wait,
    )


def correct_after_clock_set_back(now: float) -> None:
    """Count from now the waits and windows that began while the clock was ahead, and wake their tasks."""
    for task in work.tasks_with_turn():
        items.restart_future_waits(task.id, now)
        tasks.pull_back_times(task, now)


def _look_at_items(task: Task) -> _Items:
    if task.stage_item:
        item = items.get(task.stage_item)
        wait = progress.wait_of(item)
        return _Items(item.status is ItemStatus.RUNNING, item.status is ItemStatus.PENDING and not wait, wait)
    return _Items(*progress.of_steps(task.id))
