"""Each way in which a stored task changes. `task_queue.py` stores new ones.

Every function states in its guard what the task must be, and raises IllegalMove if it is not. The counts of
items change with the items, in `items.py`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from storage import item_claims, task_inputs
from storage.db.database import execute
from storage.db.signals import announce
from storage.db.table import update_row
from storage.item_claims import Claim
from storage.models import IS_OPEN, LONGEST_LEAD, Task
from storage.states import TASK_MOVES, Stage, TaskStatus, Wait, WaitReason

_MAY_BECOME = {
    status: "status IN ({})".format(", ".join(f"'{each}'" for each in sorted(before)))
    for status, before in TASK_MOVES.items()
}
_NO_WAKEUP = {"wake_at": None, "ready_at": None, "waiting_why": None, "waiting_until": None}
_NOTE_DONE = (  # a success also ends an outage
    "UPDATE task SET done = done + ?, work_seconds = work_seconds + ?, bytes_in = bytes_in + ?,"
    " bytes_out = bytes_out + ?, last_heartbeat = ?, consecutive_failures = 0, outage_since = NULL,"
    " probe_at = NULL WHERE id = ?"
)
_NO_OUTAGE = {"consecutive_failures": 0, "outage_since": None, "probe_at": None}


class Limits(NamedTuple):
    """What choosing between tasks needs from a snapshot."""

    skill: str
    concurrency: int | None
    skill_concurrency: int | None
    uses_resources: bool
    is_pipeline: bool


def by_id(task_id: int) -> Task | None:
    return Task.fetch(task_id) if 0 < task_id < 2**63 else None


def get(task_id: int) -> Task:
    return Task.load(task_id)


# Beginning and ending


def give_turn(task: Task) -> None:
    """Let a task start that waited for another of its job."""
    update_row(task, f"waiting_why = '{WaitReason.OVERLAP}'", waiting_why=None, wake_at=0)
    announce("work")


def give_up_turn(task: Task) -> None:
    """Have a task with nothing running wait for another of its job."""
    update_row(task, IS_OPEN, **_NO_WAKEUP | {"waiting_why": WaitReason.OVERLAP})


def note_held_up(task_ids: Sequence[int]) -> None:
    Task.update(held_up=True).where(Task.id.in_(task_ids)).execute()


def note_counted(task: Task, follower_id: int) -> None:
    update_row(task, counted_by=[*(task.counted_by or ()), follower_id])


def set_snapshot(task: Task, snapshot: str, limits: Limits, opened_at: float) -> None:
    """Store the version of its skill and options that the task runs from now on."""
    update_row(task, IS_OPEN, opened_at=opened_at, **limits._asdict())
    task_inputs.keep_snapshot(task.id, snapshot)


def enter_stage(task: Task, stage: Stage, stage_item: int | None) -> None:
    update_row(
        task, IS_OPEN, stage=stage, stage_item=stage_item, ready_at=None, probe_at=None, review_at=None
    )


def request_cancel(task: Task, reason: dict[str, Any]) -> None:
    """Keep the task's items from being claimed, and have the workers stop those that run."""
    update_row(task, IS_OPEN, cancel_reason=reason, ready_at=None, wake_at=0)
    announce("work")


def end(task: Task, status: TaskStatus, reason: dict[str, Any] | None, now: float) -> None:
    """Store the task's final status. Only `lifecycle.finish` calls this."""
    _move(task, status, reason=reason, finished_at=now, probe_at=None, disk_wait=None, **_NO_WAKEUP)
    task_inputs.drop_snapshot(task.id)


def reopen(task: Task, *, waits_for_turn: bool) -> None:
    """Queue a task that has ended, to go through its stages again. Only `lifecycle.admit` calls this."""
    wait = WaitReason.OVERLAP if waits_for_turn else None
    _move(task, TaskStatus.QUEUED, finished_at=None, cancel_reason=None, waiting_why=wait)
    rewind(task)
    if task.started_at and not waits_for_turn:
        _move(task, TaskStatus.RUNNING)


def rewind(task: Task) -> None:
    """Put an open task back before its first stage. Its items stay as they are."""
    update_row(task, IS_OPEN, stage=None, stage_item=None, ready_at=None)
    wake(task)


def note_retry(task: Task, params: dict[str, Any], options: dict[str, Any], *, degraded: bool) -> None:
    """Store the values that `retry` was given, and let the task's anomalies count from nothing."""
    update_row(
        task,
        IS_OPEN,
        params=params,
        options=options,
        times_retried=task.times_retried + 1,
        degraded=degraded,
        anomalies=0,
        alerted=None,
        reason=None,
        **_NO_OUTAGE,
    )


# What wakes a task


def wake(task: Task) -> None:
    """Have a worker call `advance` on the task at once."""
    update_row(task, wake_at=0)
    announce("work")


def set_wakeup(task: Task, *, ready_at: float | None, wake_at: float | None, wait: Wait | None) -> None:
    """Store since when the task has items to claim, when to look at it again, and what it waits for."""
    if ready_at and not task.ready_at:
        announce("work")
    why, until = wait or (None, None)
    update_row(task, IS_OPEN, ready_at=ready_at, wake_at=wake_at, waiting_why=why, waiting_until=until)


def note_needs(task: Task, resources: Sequence[str]) -> None:
    """Store which resources the task waits for, so that a worker with none of them free need not try it."""
    update_row(task, IS_OPEN, needs=" ".join(resources))


def clear_wakeup(task: Task) -> None:
    """Leave the task alone until an event wakes it, such as the end of an attempt or of another task."""
    update_row(task, wake_at=None, ready_at=None)


def pull_back_times(task: Task, now: float) -> None:
    """Bring back to the present those of the task's times that a wrong clock has put in the future."""
    times = {}
    for name in ("created_at", "opened_at", "started_at", "last_heartbeat", "outage_since"):
        if (getattr(task, name) or 0) > now + LONGEST_LEAD:
            times[name] = now
    if "created_at" in times and task.scheduled_at == task.created_at:  # it had no due time of its own
        times["scheduled_at"] = now
    if "opened_at" in times and task.opened_at and task.degrade_at:
        times["degrade_at"] = now + task.degrade_at - task.opened_at
    if task.probe_at:
        times["probe_at"] = now
    if task.disk_wait:
        times["disk_wait"] = task.disk_wait | {"until": now}
    update_row(task, IS_OPEN, wake_at=0, **times)


# Progress. The functions that take an ID are hot paths, which load no row.


def note_claim(task_id: int, batch: int | None, now: float, *, has_more: bool) -> None:
    """Mark the task running, and send it to the back of the line for slots if it has more to claim."""
    start = "CASE WHEN scheduled_at BETWEEN ? AND ? THEN scheduled_at ELSE ? END"  # as Task.earliest_start
    execute(
        f"UPDATE task SET status = 'running', started_at = coalesce(started_at, {start}), last_heartbeat = ?,"
        " batch = coalesce(?, batch), ready_at = ?, waiting_why = NULL, waiting_until = NULL"
        f" WHERE id = ? AND {_MAY_BECOME[TaskStatus.RUNNING]}",
        (now, now + LONGEST_LEAD, now, now, batch, now if has_more else None, task_id),
    )


def note_batch(task_id: int, batch: int | None) -> None:
    execute("UPDATE task SET batch = ? WHERE id = ?", (batch, task_id))


class Tally(NamedTuple):
    """What some items that are done add to their task's counts."""

    items: int
    seconds: float
    bytes_in: int
    bytes_out: int


def complete_items(task_id: int, claims: Sequence[Claim], tally: Tally, now: float) -> list[bool]:
    """Mark items done, and tell for each claim whether it still held. The tally counts only if all did."""
    return item_claims.mark_done(claims, now, if_all_hold=(_NOTE_DONE, (*tally, now, task_id)))


def note_done(task_id: int, tally: Tally, now: float) -> None:
    """Count items that are marked done already."""
    execute(_NOTE_DONE, (*tally, now, task_id))


def note_segment(task_id: int, seconds: float, now: float) -> None:
    """Count the time of a segment that has succeeded, and was not its item's last."""
    Task.update(work_seconds=Task.work_seconds + seconds, last_heartbeat=now).where(
        Task.id == task_id
    ).execute()


def note_heartbeat(task_id: int, at: float) -> None:
    older = Task.last_heartbeat.is_null() | (Task.last_heartbeat < at)
    Task.update(last_heartbeat=at).where((Task.id == task_id) & older).execute()


def note_inline_items(task: Task, count: int, batch: int | None, now: float) -> None:
    """Count items that were done without a supervisor, and have the task advanced again at once."""
    progress = {"last_heartbeat": now, "batch": batch or task.batch, "done": task.done + count}
    _move(task, TaskStatus.RUNNING, started_at=task.started_at or now, **progress, ready_at=None, wake_at=0)


def note_listing(
    task: Task, *, stored: int, processed: int = 0, set_aside: int = 0, left_out: int = 0
) -> None:
    """Store how many items the task has: those to run, and files that its source found to need no work."""
    skipped = processed + set_aside
    update_row(
        task,
        IS_OPEN,
        listed=True,
        total=stored + skipped,
        skipped=skipped,
        set_aside=set_aside,
        left_out=left_out,
    )


def add_results(task: Task, sizes: dict[str, int]) -> None:
    """Remember files that a trial publishes, by their paths."""
    update_row(task, results=list((dict(task.results or ()) | sizes).items()))


def set_degrade_time(task: Task, at: float | None) -> None:
    update_row(task, IS_OPEN, degrade_at=at)


def mark_degraded(task: Task) -> None:
    update_row(task, IS_OPEN, degraded=True)


# Trouble


def mark_stuck(task: Task) -> None:
    _move(task, TaskStatus.STUCK)


def mark_running(task: Task) -> None:
    _move(task, TaskStatus.RUNNING)


def count_anomaly(task: Task, reason: dict[str, Any]) -> None:
    update_row(task, IS_OPEN, anomalies=task.anomalies + 1, reason=reason)


def inherit_anomalies(task: Task, earlier: Task) -> None:
    """Go on counting where an earlier task of the job has stopped."""
    update_row(task, IS_OPEN, anomalies=earlier.anomalies, alerted=earlier.alerted)


def note_alert(task: Task, cause: str) -> None:
    update_row(task, alerted=[*(task.alerted or ()), cause])


def count_first_failure(task: Task) -> None:
    """Count one more item that has failed for the first time since any item succeeded."""
    update_row(task, IS_OPEN, consecutive_failures=task.consecutive_failures + 1)


def begin_outage(task: Task, now: float) -> None:
    update_row(task, f"{IS_OPEN} AND outage_since IS NULL", outage_since=now, probe_at=now)


def set_probe_time(task: Task, at: float | None) -> None:
    """Store when one item is tried during an outage. None lets all run, and spend their retries."""
    update_row(task, "outage_since IS NOT NULL", probe_at=at)


def set_disk_wait(task: Task, reason: dict[str, Any], *, since: float, until: float) -> None:
    """Store that the disk has too little room, and when an item may be claimed to look again."""
    update_row(task, IS_OPEN, disk_wait={"reason": reason, "since": since, "until": until})


# A monitor's task has no item rows, and counts its one run as an item.


def note_ping(task: Task, now: float) -> None:
    """Mark a monitor's task running. Only its first ping sets the start."""
    _move(task, TaskStatus.RUNNING, started_at=task.started_at or now, last_heartbeat=now, batch=1, total=1)


def set_key(task: Task, key: str) -> None:
    update_row(task, "key IS NULL", key=key)


def expect_run(task: Task, until: float) -> None:
    update_row(task, IS_OPEN, total=1, wake_at=until, waiting_why=WaitReason.PING, waiting_until=until)


def count_monitored_run(task: Task, *, succeeded: bool) -> None:
    failed = 0 if succeeded else 1
    update_row(task, IS_OPEN, total=1, done=1 - failed, failed=failed, anomalies=failed)


def _move(task: Task, status: TaskStatus, **values: Any) -> None:
    update_row(task, _MAY_BECOME[status], status=status, **values)
