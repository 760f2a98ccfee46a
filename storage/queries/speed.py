"""What a forecast reads. The queries have limits and follow an index, however many items a task has."""

import json
from typing import NamedTuple

from storage.db.database import execute
from storage.models import Item, Task
from storage.states import ItemStatus, Stage, WaitReason

_TASKS_OF_HISTORY = 10


class ItemTimes(NamedTuple):
    number: int
    stamp: str | None
    degraded: bool
    started_at: float | None  # of its last claim
    finished_at: float | None
    not_before: float
    waiting_why: WaitReason | None
    segments: list[tuple[int, str | None, float]]  # as `Item.segment_times`


def last_done(task_id: int, most: int) -> list[ItemTimes]:
    return _items(task_id, "status = 'done' AND not_before = 0", "number DESC", most)


def running(task_id: int, most: int) -> list[ItemTimes]:
    return _items(task_id, "status = 'running' AND not_before = 0", "number", most)


def next_claimable(task_id: int, most: int) -> list[ItemTimes]:
    return _items(task_id, "status = 'pending' AND not_before = 0", "number", most)


def waiting(task_id: int, most: int) -> list[ItemTimes]:
    """Return the pending items that wait for a time or an event, those that wait for a time first."""
    return _items(task_id, "status = 'pending' AND not_before > 0", "not_before, number", most)


def count_degraded(task_id: int) -> int:
    """Count the items that are done without their optional steps. Only this reads all that are done."""
    done = (Item.task_id == task_id) & (Item.status == ItemStatus.DONE)
    return int(Item.select().where(done & Item.degraded).count())


def tasks_that_worked(job_id: int) -> list[Task]:
    """Return the job's last tasks in which any item did work, newest first."""
    worked = (Task.job_id == job_id) & (Task.done > 0) & (Task.work_seconds > 0)
    return list(Task.select().where(worked).order_by(Task.id.desc()).limit(_TASKS_OF_HISTORY))


def seconds_per_item(job_id: int) -> float | None:
    """Return how long an item took on average, in the job's last tasks that did any work."""
    last = tasks_that_worked(job_id)
    if not last:
        return None
    return sum(task.work_seconds for task in last) / sum(task.done for task in last)


def stage_seconds(task_id: int) -> dict[Stage, float]:
    """Return how long a task's `before`, source and `after` took, for those that are done."""
    done = (Item.task_id == task_id) & (Item.status == ItemStatus.DONE) & (Item.not_before == 0)
    rows = Item.select(Item.stage, Item.started_at, Item.finished_at).where(done & (Item.number == 0))
    return {row.stage: row.finished_at - row.started_at for row in rows if row.started_at and row.finished_at}


def _items(task_id: int, condition: str, order: str, most: int) -> list[ItemTimes]:
    query = (
        "SELECT number, stamp, degraded, started_at, finished_at, not_before, segment_times, waiting_why"
        f" FROM item WHERE task_id = ? AND {condition} AND number > 0 ORDER BY {order} LIMIT ?"
    )
    found = []
    for number, stamp, degraded, start, end, not_before, segments, why in execute(query, (task_id, most)):
        times = json.loads(segments) if segments else []
        wait = WaitReason(why) if why else None
        found.append(ItemTimes(number, stamp, bool(degraded), start, end, not_before, wait, times))
    return found
