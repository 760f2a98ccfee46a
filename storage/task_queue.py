"""A job's queue: storing new tasks, and finding the open ones. Firings and webhooks make these hot paths."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from storage import task_inputs
from storage.db import database
from storage.db.database import execute, marks
from storage.db.signals import announce
from storage.db.table import update_row
from storage.models import HAS_TURN, IN_LINE, WAITS_FOR_PEOPLE, Task
from storage.states import TaskStatus, Trigger, WaitReason

_OPEN_OF_JOB = "FROM task WHERE job_id = ? AND finished_at IS NULL"


class NewTask(NamedTuple):
    job_id: int
    trigger: Trigger
    scheduled_at: float
    key: str | None = None
    params: dict[str, Any] | None = None
    options: dict[str, Any] | None = None
    items_json: str | None = None  # encoded by the trigger, which need not hold the write lock for that
    payload: bytes | None = None
    day: str | None = None
    backfill_id: int | None = None


class NotRun(NamedTuple):
    """Due times in a row that do not run."""

    status: TaskStatus  # skipped or missed
    reason: dict[str, Any]
    first: float
    last: float
    firings: int = 1


class Turn(NamedTuple):
    """The task that has its job's turn."""

    task_id: int
    backfill_id: int | None
    held_up: bool


def insert(new: Sequence[NewTask], now: float, *, may_start: int) -> list[tuple[int, str]]:
    """Store queued tasks, and return the ID and the dispatch ID of each.

    The first `may_start` of them are woken. The others wait for their turn.
    """
    random_hex = os.urandom(6 * len(new)).hex()
    ids = database.dialect().next_ids("task", len(new))
    made = [(task_id, random_hex[12 * n : 12 * n + 12]) for n, task_id in enumerate(ids)]
    rows = [
        (
            *made[n],
            "queued",
            now,
            task.job_id,
            str(task.trigger),
            task.scheduled_at,
            task.key,
            json.dumps(task.params) if task.params else None,
            json.dumps(task.options) if task.options else None,
            task.day,
            task.backfill_id,
            *((0, None) if n < may_start else (None, "overlap")),
        )
        for n, task in enumerate(new)
    ]
    columns = (
        'id, dispatch_id, status, created_at, job_id, "trigger", scheduled_at, key, params, options,'
        " day, backfill_id, wake_at, waiting_why"
    )
    database.dialect().insert("task", columns, rows)
    task_inputs.attach([(ids[n], task.items_json, task.payload) for n, task in enumerate(new)])
    if may_start:
        announce("work")
    return made


def new_backfill_id() -> int:
    """Return an ID that no stored task's backfill has."""
    return (
        int(execute("SELECT max(backfill_id) FROM task WHERE backfill_id IS NOT NULL").fetchone()[0] or 0) + 1
    )


def record_not_run(job_id: int, not_run: NotRun, now: float) -> Task:
    """Store due times that do not run. Skipped ones join the job's newest task if it has the same reason."""
    newest = newest_of(job_id)
    is_skipped = not_run.status is TaskStatus.SKIPPED
    if is_skipped and newest and newest.status is TaskStatus.SKIPPED and newest.reason == not_run.reason:
        more_firings = newest.more_firings + not_run.firings
        update_row(
            newest, "status = 'skipped'", more_firings=more_firings, last_firing=not_run.last, finished_at=now
        )
        return newest
    return Task.create(
        job_id=job_id,
        status=not_run.status,
        reason=not_run.reason,
        trigger=Trigger.CLOCK,
        dispatch_id=os.urandom(6).hex(),
        scheduled_at=not_run.first,
        last_firing=not_run.last,
        more_firings=not_run.firings - 1,
        created_at=now,
        finished_at=now,
    )


def with_keys(job_id: int, keys: Sequence[str], since: float = 0) -> dict[str, int]:
    """Return the IDs of the tasks that have these keys. Tasks made before `since` give their keys up."""
    if not keys:
        return {}
    query = f"SELECT key, id, created_at FROM task WHERE job_id = ? AND key IN ({marks(keys)})"
    found = execute(query, (job_id, *keys)).fetchall()
    if expired := [task_id for _, task_id, created_at in found if created_at < since]:
        Task.update(key=None).where(Task.id.in_(expired)).execute()
    return {key: task_id for key, task_id, created_at in found if created_at >= since}


def free_key(job_id: int, key: str) -> None:
    """Take a key from the job's task that has it, if any, so that another task can be given it."""
    execute("UPDATE task SET key = NULL WHERE job_id = ? AND key = ?", (job_id, key))


def newest_of(job_id: int) -> Task | None:
    return Task.select().where(Task.job_id == job_id).order_by(Task.id.desc()).get_or_none()


def open_of(job_id: int, limit: int = 2**31 - 1) -> list[Task]:
    """Return the job's tasks that have not ended, oldest first."""
    rows = execute(f"SELECT id {_OPEN_OF_JOB} ORDER BY id LIMIT ?", (job_id, limit)).fetchall()
    return [Task.load(row[0]) for row in rows]


def with_turn(job_id: int) -> Task | None:
    """Return an open task of the job that waits neither for another nor only for people, if any does."""
    found = turn_of(job_id)
    return Task.load(found.task_id) if found else None


def turn_of(job_id: int, *, of_backfill: bool = False) -> Turn | None:
    """Like `with_turn`, but read only what admitting another task depends on."""
    not_for_people = f"{WAITS_FOR_PEOPLE} = 0"
    wanted = f"{not_for_people} AND backfill_id IS NOT NULL" if of_backfill else not_for_people
    query = f"SELECT id, backfill_id, held_up FROM task WHERE job_id = ? AND {HAS_TURN} AND {wanted}"
    found = execute(f"{query} ORDER BY id LIMIT 1", (job_id,)).fetchone()
    return Turn(*found) if found else None


def next_in_line(job_id: int) -> Task | None:
    """Return the job's oldest task that waits for its turn. A backfill's come after all others."""
    query = f"SELECT id FROM task WHERE job_id = ? AND {IN_LINE} AND {{}} ORDER BY backfill_id, id LIMIT 1"
    found = execute(query.format("backfill_id IS NULL"), (job_id,)).fetchone()
    if not found:
        found = execute(query.format("backfill_id > 0"), (job_id,)).fetchone()
    return Task.load(found[0]) if found else None


def waiting_for(job_id: int, reasons: Sequence[WaitReason]) -> list[Task]:
    is_open = (Task.job_id == job_id) & Task.finished_at.is_null()
    return list(Task.select().where(is_open & Task.waiting_why.in_(reasons)))


def open_upper_bound(job_id: int) -> int:
    """Return a number that is at least the job's count of open tasks, and 0 only if it has none.

    It is the span of their IDs, which takes two index look-ups however long the queue is.
    """
    query = f"SELECT (SELECT max(id) {_OPEN_OF_JOB}) - (SELECT min(id) {_OPEN_OF_JOB}) + 1"
    return int(execute(query, (job_id, job_id)).fetchone()[0] or 0)


def count_open(job_id: int, *, only_queued: bool) -> int:
    """Count the job's open tasks but for those of backfills, which have a limit of their own."""
    query = Task.select().where(
        (Task.job_id == job_id) & Task.finished_at.is_null() & Task.backfill_id.is_null()
    )
    if only_queued:
        query = query.where(Task.status == TaskStatus.QUEUED)
    return int(query.count())


def jobs_with_open_tasks(job_ids: Sequence[int]) -> set[int]:
    """Return those of these jobs that have an open task, at one look-up each, however long its queue."""
    query = (
        f"SELECT id FROM job WHERE id {database.dialect().in_list}"
        " AND EXISTS (SELECT 1 FROM task WHERE job_id = job.id AND finished_at IS NULL)"
    )
    return {row[0] for row in execute(query, (json.dumps(job_ids),)).fetchall()}
