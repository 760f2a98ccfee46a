"""The options `avoid` and `jitter`, which keep a task from starting items for a while."""

from contextlib import suppress
from typing import TYPE_CHECKING

from scheduler.config import Catalog, Options
from scheduler.definitions import schedule_of
from scheduler.lifecycle.waits import Wakeup
from scheduler.reasons import Refusal
from storage import task_queue, tasks
from storage.models import Job, Task
from storage.queries import progress
from storage.states import Trigger, Wait, WaitReason

if TYPE_CHECKING:
    from scheduler.schedules.windows import Windows

_DELAYS = (WaitReason.AVOID, WaitReason.JITTER)
_PART_OF_GAP = 0.5  # of the time to the next due time, so that the task has the rest to run in


def windows_of(options: Options, catalog: Catalog) -> "Windows":
    from scheduler.schedules.windows import parse_windows

    return parse_windows(options.avoid, options.tz, catalog.calendar)


def window_end(options: Options, catalog: Catalog, at: float) -> float | None:
    """Return when the window to avoid ends, if this instant lies in one."""
    return windows_of(options, catalog).end_of(at) if options.avoid else None


def before_opening(task: Task, job: Job, options: Options, catalog: Catalog, now: float) -> Wait | None:
    """Return what keeps a task from being opened. Its `window` and `deadline` count only from then."""
    if end := window_end(options, catalog, task.earliest_start(now)):
        return Wait(WaitReason.AVOID, end)
    if options.jitter and (start := _jittered_start(task, job, options, catalog)) > now:
        return Wait(WaitReason.JITTER, start)
    return None


def around_windows(wakeup: Wakeup, task: Task, options: Options, catalog: Catalog, now: float) -> Wakeup:
    """Return an opened task's wake-up with no item to claim in a window, and a timer at the window's edge."""
    if not wakeup.ready_at:
        return wakeup
    windows = windows_of(options, catalog)
    end = windows.end_of(now)
    wake_at = min(filter(None, (wakeup.wake_at, end or windows.next_start(now))), default=None)
    if not end:
        return wakeup._replace(wake_at=wake_at)
    return Wakeup(None, wake_at, None if progress.count_running(task.id) else Wait(WaitReason.AVOID, end))


def was_paused_meanwhile(task: Task, job: Job, now: float) -> bool:
    """Tell whether a firing was delayed until now, and its job has been paused since it was due."""
    is_firing = task.trigger in (Trigger.CLOCK, Trigger.CATCHUP) and not task.times_retried
    return task.waiting_why in _DELAYS and is_firing and job.pause_ends(now) is not None


def wake_delayed(job: Job) -> None:
    """Wake a job's delayed tasks, so that its edited options apply to them."""
    for task in task_queue.waiting_for(job.id, _DELAYS):
        tasks.wake(task)


def _jittered_start(task: Task, job: Job, options: Options, catalog: Catalog) -> float:
    """Return a random time up to `jitter` after the task could have started.

    It comes from the dispatch ID, so it is the same after a restart and on every machine. It lies well
    before the next due time, which would else be skipped. What a person asks for is not put off.
    """
    asked_for = task.trigger in (Trigger.RUN, Trigger.TRIAL) or task.backfill_id
    if task.times_retried or (asked_for and "jitter" not in (task.options or {})):
        return 0
    start = task.earliest_start(task.created_at)
    start, most = window_end(options, catalog, start) or start, options.jitter or 0
    with suppress(Refusal):
        if following := schedule_of(job, catalog).next(start):
            most = min(most, _PART_OF_GAP * (following - start))
    return start + most * int(task.dispatch_id[:8], 16) / 16**8
