"""The trigger `after A and B`. It is not with the other triggers, because it listens to TaskEnded.

A follower fires once in each round: when every leader has ended as `on` asks. Live tasks make up the open
round, which the `dependency` rows hold. A task for a given day, from `backfill` or `date=`, stays out of that
round, and is matched with the other leaders' tasks for its day.
"""

from datetime import date

from scheduler.config import Catalog, Options
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle import anomalies
from scheduler.lifecycle.admit import Rejection, admit, reason_to_skip
from scheduler.lifecycle.events import TaskEnded
from scheduler.reasons import Refusal, make_reason
from scheduler.schedules.zones import DAY, instant, local
from storage import dependencies, task_queue, tasks
from storage.messages import SilentAlert
from storage.models import Dependency, Job, Task
from storage.queries import days
from storage.states import TaskStatus, Trigger
from storage.task_queue import NewTask, NotRun

SILENT_AFTER = 3  # times that one leader has come while another has not, before an alert
_WANTED = {  # by the option `on`
    "success": {TaskStatus.SUCCEEDED},
    "failure": {TaskStatus.PARTIAL, TaskStatus.FAILED},
    "any": {TaskStatus.SUCCEEDED, TaskStatus.PARTIAL, TaskStatus.FAILED},
}


def start(event: TaskEnded) -> None:
    """Count the ended task for each job that follows its job and wants this outcome, and fire full rounds."""
    task = event.task
    if task.status not in _WANTED["any"] or task.is_trial:
        return
    for follower in dependencies.followers(event.job):
        options = options_of(follower, event.catalog)
        if task.status not in _WANTED[options.on] or _has_counted(task, follower):
            continue
        links = dependencies.of(follower)
        if len(links) == 1:
            _fire(follower, options, task.due_time, event)
            continue
        tasks.note_counted(task, follower.id)
        if task.day:
            _count_for_its_day(follower, options, links, event)
        else:
            _count_in_open_round(follower, options, links, event)


def awaited(links: list[Dependency], tz: str, catalog: Catalog) -> list[Dependency]:
    """Return the leaders that a follower's open round still waits for."""
    latest = max((link.due for link in links if link.due), default=None)
    return [link for link in links if not link.times_ended or _is_left_over(link, latest, tz, catalog)]


def _has_counted(task: Task, follower: Job) -> bool:
    """Tell whether the task has ended before, and was retried. It counts only once."""
    if follower.id in (task.counted_by or ()):
        return True
    return bool(task_queue.with_keys(follower.id, [_key(task)]))


def _key(task: Task) -> str:
    return f"after:{task.id}"


def _count_in_open_round(follower: Job, options: Options, links: list[Dependency], event: TaskEnded) -> None:
    for link in links:
        if link.leader_id == event.job.id:
            dependencies.note_ended(link, event.task.due_time, event.now)
    if missing := awaited(links, options.tz, event.catalog):
        _alert_if_silent(follower, options, links, missing, event)
    else:
        due = max((link.due for link in links if link.due), default=None)
        dependencies.begin_round(links)
        _fire(follower, options, due, event)


def _is_left_over(link: Dependency, latest: float | None, tz: str, catalog: Catalog) -> bool:
    """Tell whether a leader's ending is from an earlier day's round, which was never completed.

    If B fails on Monday, then on Tuesday B must wait for Tuesday's A. Taking Monday's would mix two days,
    and go on doing so every night. So an ending from an earlier day than the round's latest due time counts
    only while its leader's next due time is no nearer to that.
    """
    if not link.due or not latest or local(link.due, tz).date() == local(latest, tz).date():
        return False
    following = _next_due(link, link.due, catalog)
    return following is not None and following - latest < latest - link.due


def _next_due(link: Dependency, after: float, catalog: Catalog) -> float | None:
    leader = dependencies.leader_of(link)
    try:
        return schedule_of(leader, catalog).next(after) if leader and not leader.is_removed else None
    except Refusal:
        return None


def _alert_if_silent(
    follower: Job, options: Options, links: list[Dependency], missing: list[Dependency], event: TaskEnded
) -> None:
    """Alert, once in a round, if one leader keeps coming and another is overdue.

    A leader with a slower schedule is not overdue before its time, nor one that is at work.
    """
    now, times = event.now, max(link.times_ended for link in links)
    if times < SILENT_AFTER or options.on == "failure" or follower.pause_ends(now):
        return
    since = min(link.first_ended_at for link in links if link.first_ended_at)
    overdue = [
        link
        for link in missing
        if not link.reported
        and (_next_due(link, since, event.catalog) or 0) < now
        and not (link.leader_id and task_queue.with_turn(link.leader_id))
    ]
    if not overdue:
        return
    for link in overdue:
        dependencies.note_reported(link)
    names = [dependencies.name_of(link) for link in overdue]
    on = make_reason(f"why.on_{options.on}")
    why = make_reason("timing.leader_silent", jobs=names, other=event.job.name, since=since, on=on)
    record = task_queue.record_not_run(follower.id, NotRun(TaskStatus.SKIPPED, why, now, now), now)
    anomalies.alert(SilentAlert, record, now, why)


def _count_for_its_day(follower: Job, options: Options, links: list[Dependency], event: TaskEnded) -> None:
    """Fire if every leader has ended as asked for the task's day, and has no more to do for it."""
    day = date.fromisoformat(event.task.day or "")
    for link in links:
        leader = dependencies.leader_of(link)
        if not leader:
            return
        tz = options_of(leader, event.catalog).tz
        found = days.tasks_due(leader.id, instant(day, 0, tz), instant(day, DAY, tz))
        if any(not each.has_ended for each in found):
            return
        if not any(each.status in _WANTED[options.on] for each in found):
            return
    # The open round may be that very day's, which a failure had left incomplete.
    dependencies.begin_round(
        [link for link in links if link.due and local(link.due, options.tz).date() == day]
    )
    _fire(follower, options, event.task.due_time, event)


def _fire(follower: Job, options: Options, due: float | None, event: TaskEnded) -> None:
    """Make the follower's task. It takes over its leaders' due time, their day and their backfill."""
    task, now = event.task, event.now
    new = NewTask(
        follower.id, Trigger.AFTER, due or now, _key(task), day=task.day, backfill_id=task.backfill_id
    )
    [result] = admit(follower, options, [new], event.catalog, now)
    if result is Rejection.BACKLOG:
        skipped = NotRun(TaskStatus.SKIPPED, reason_to_skip(result, follower, options), now, now)
        task_queue.record_not_run(follower.id, skipped, now)
