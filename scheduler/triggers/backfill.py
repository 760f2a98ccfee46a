"""`backfill` and `run NAME date=DAY`: tasks for the due times of other days."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

from scheduler.config import Catalog
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle.admit import MOST_BACKFILLED, Rejection, admit
from scheduler.lifecycle.cancel import cancel
from scheduler.reasons import Refusal
from scheduler.schedules.past_days import DayRange
from scheduler.schedules.schedule import JUST_BEFORE
from scheduler.schedules.zones import DAY, instant, local
from storage import task_queue
from storage.models import Job, Task
from storage.queries import days as by_day
from storage.states import TaskStatus, Trigger
from storage.task_queue import NewTask


class Plan(NamedTuple):
    """What becomes of the due times in some days."""

    to_run: list[float]
    succeeded: int  # left out for that
    under_way: int  # left out because a task for them is open


def plan(job: Job, catalog: Catalog, now: float, days: DayRange, *, redo: bool = False) -> Plan:
    """Sort out the job's due times in those days, up to now. It only reads."""
    tz = options_of(job, catalog).tz
    start, end = instant(days.first, 0, tz), instant(days.last, DAY, tz)
    if start > now:
        raise Refusal("timing.days_ahead", day=str(days.first), name=job.name)
    due_times = _due_times(job, catalog, start, min(end - JUST_BEFORE, now))
    if not due_times:
        raise Refusal("timing.never_due", name=job.name, first=str(days.first), last=str(days.last))
    # On a day with one due time, any task of that day has done its work, such as a `run` after a failure.
    per_day = Counter(local(due, tz).date() for due in due_times)
    runs_all_day = (schedule_of(job, catalog).shortest_gap(start) or DAY) < DAY

    def day_or_time(at: float) -> date | float:
        day = local(at, tz).date()
        return at if runs_all_day or per_day[day] > 1 else day

    earlier = by_day.tasks_due(job.id, start, end)
    is_open = {day_or_time(task.scheduled_at) for task in earlier if not task.has_ended}
    is_done = {day_or_time(task.scheduled_at) for task in earlier if task.status is TaskStatus.SUCCEEDED}
    idle = [due for due in due_times if day_or_time(due) not in is_open]
    to_run = [due for due in idle if redo or day_or_time(due) not in is_done]
    return Plan(to_run, len(idle) - len(to_run), len(due_times) - len(idle))


def start(
    job: Job,
    catalog: Catalog,
    now: float,
    due_times: list[float],
    params: dict[str, Any] | None = None,
    options: dict[str, Any] | None = None,
) -> list[int]:
    """Queue a task for each due time as one backfill, and return their IDs."""
    tz, backfill_id = options_of(job, catalog).tz, task_queue.new_backfill_id()
    new = [
        NewTask(
            job.id,
            Trigger.BACKFILL,
            due,
            params=params,
            options=options,
            day=str(local(due, tz).date()),
            backfill_id=backfill_id,
        )
        for due in due_times
    ]
    results = admit(job, catalog.options(job.skill, job.options, options or {}), new, catalog, now)
    if any(isinstance(result, Rejection) for result in results):
        raise Refusal("timing.backfill_full", name=job.name, limit=MOST_BACKFILLED)
    return [result for result in results if isinstance(result, int)]


def stop(job: Job, catalog: Catalog, now: float) -> list[Task]:
    """Cancel the job's open backfill tasks, and return them."""
    found = by_day.open_backfill_tasks(job.id)
    for task in reversed(found):  # newest first, so that none gets a turn in between
        cancel(task.reload(), catalog, now)
    return found


def start_for_day(
    job: Job, catalog: Catalog, now: float, day: date, params: dict[str, Any], options: dict[str, Any]
) -> int:
    """Queue one live task for a day, and return its ID. It has the day's first due time, or its midnight."""
    in_force = catalog.options(job.skill, job.options, options)
    midnight = instant(day, 0, in_force.tz)
    due = schedule_of(job, catalog).next(midnight - JUST_BEFORE)
    if due is None or local(due, in_force.tz).date() != day:
        due = midnight
    new = NewTask(job.id, Trigger.RUN, due, params=params, options=options, day=str(day))
    [result] = admit(job, in_force, [new], catalog, now)
    if isinstance(result, Rejection):
        raise Refusal("task.backlog", job=job.name, backlog=in_force.backlog)
    return result


def _due_times(job: Job, catalog: Catalog, start: float, last: float) -> list[float]:
    """Return the due times in [start, last]. A job with no times of its own has one at each midnight."""
    schedule = schedule_of(job, catalog)
    times = _midnights(start, options_of(job, catalog).tz)
    if schedule.rule:
        count, _ = schedule.between(start - JUST_BEFORE, last)
        times = iter(schedule.upcoming(start - JUST_BEFORE, min(count, MOST_BACKFILLED + 1)))
    found: list[float] = []
    for due in times:
        if due > last:
            break
        if len(found) == MOST_BACKFILLED:
            raise Refusal("timing.too_many_due", limit=MOST_BACKFILLED, at=found[-1])
        found.append(due)
    return found


def _midnights(start: float, tz: str) -> Iterator[float]:
    while True:
        yield start
        start = instant(local(start, tz).date(), DAY, tz)
