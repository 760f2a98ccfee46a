"""Tasks: making them, and finding those that need the pipeline."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from peewee import fn

from storage.db import database
from storage.db.database import execute, marks
from storage.db.signals import announce
from storage.models import Input, Item, Task

_OPEN = Task.finished_at.is_null()


class New(NamedTuple):
    job_id: int
    trigger: str
    scheduled_at: float
    blocked: bool = False  # behind another task of its job
    key: str | None = None
    params: dict[str, Any] | None = None
    options: dict[str, Any] | None = None


def queue(new: Sequence[New], now: float) -> list[tuple[int, str]]:
    """Store queued tasks; returns their IDs and dispatch IDs. A hot path: firings and webhooks."""
    noise = os.urandom(6 * len(new)).hex()
    ids = database.dialect().next_ids("task", len(new))
    made = [(task_id, noise[12 * n : 12 * n + 12]) for n, task_id in enumerate(ids)]
    rows = [
        (
            *names,
            "queued",
            now,
            task.job_id,
            task.trigger,
            task.scheduled_at,
            task.key,
            json.dumps(task.params) if task.params else None,
            json.dumps(task.options) if task.options else None,
            *((None, "overlap") if task.blocked else (0, None)),
        )
        for names, task in zip(made, new, strict=True)
    ]
    columns = (
        'id, dispatch, status, created_at, job_id, "trigger", scheduled_at, key, params, options,'
        " wake_at, waiting_why"
    )
    database.dialect().insert("task", columns, rows)
    if not all(task.blocked for task in new):
        announce("work")
    return made


def attach(inputs: Sequence[tuple[int, Sequence[str] | None, bytes | None]]) -> None:
    """For each task, its trigger's items and payload."""
    rows = [
        (task_id, None if items is None else json.dumps(items), payload)
        for task_id, items, payload in inputs
        if items is not None or payload
    ]
    database.dialect().insert("input", "task_id, items, payload", rows)


def record_unrun(
    job_id: int, status: str, reason: dict[str, Any], first: float, last: float, count: int, now: float
) -> Task:
    """Account for firings that do not run. They join the job's newest task if that says the same."""
    newest = newest_of(job_id)
    if newest and status == "skipped" and (newest.status, newest.reason) == (status, reason):
        newest.change(more_firings=newest.more_firings + count, last_firing=last, finished_at=now)
        return newest
    return Task.create(
        job_id=job_id,
        status=status,
        reason=reason,
        trigger="clock",
        dispatch=os.urandom(6).hex(),
        scheduled_at=first,
        last_firing=last,
        more_firings=count - 1,
        created_at=now,
        finished_at=now,
    )


def by_id(task_id: int) -> Task | None:
    return Task.fetch(task_id) if 0 < task_id < 2**63 else None


def get(task_id: int) -> Task:
    return Task.load(task_id)


def newest_of(job_id: int) -> Task | None:
    return next(iter(Task.select().where(Task.job_id == job_id).order_by(Task.id.desc()).limit(1)), None)


def with_keys(job_id: int, keys: Sequence[str], since: float) -> dict[str, int]:
    """The tasks that these deliveries have made already. Older ones give up their keys."""
    query = f"SELECT key, id, created_at FROM task WHERE job_id = ? AND key IN ({marks(keys)})"
    found = execute(query, (job_id, *keys)).fetchall() if keys else []
    if old := [task_id for _, task_id, created_at in found if created_at < since]:
        Task.update(key=None).where(Task.id.in_(old)).execute()
    return {key: task_id for key, task_id, created_at in found if created_at >= since}


def open_span(job_id: int) -> int:
    """At least as many as the job has open tasks, and 0 for none, without counting them."""
    edge = "(SELECT {}(id) FROM task WHERE job_id = ? AND finished_at IS NULL)"
    span = execute(f"SELECT {edge.format('max')} - {edge.format('min')} + 1", (job_id, job_id)).fetchone()[0]
    return int(span or 0)


def jobs_with_open_tasks() -> set[int]:
    return {row[0] for row in execute("SELECT DISTINCT job_id FROM task WHERE finished_at IS NULL")}


def count_queued(job_id: int) -> int:
    return int(Task.select().where((Task.job_id == job_id) & _OPEN & (Task.status == "queued")).count())


def open_of(job_id: int, limit: int | None = None) -> list[Task]:
    query = "SELECT id FROM task WHERE job_id = ? AND finished_at IS NULL ORDER BY id LIMIT ?"
    return [get(row[0]) for row in execute(query, (job_id, limit or 2**31 - 1)).fetchall()]


def unblock_next(job_id: int) -> None:
    """Let the job's oldest open task begin, unless another has."""
    first = open_of(job_id, 1)
    if first and first[0].waiting_why == "overlap":
        wake(first[0], waiting_why=None)


def wake(task: Task, **changes: Any) -> None:
    task.change(wake_at=0, **changes)
    announce("work")


def due(now: float, limit: int, job_id: int | None) -> list[int]:
    mine = "" if job_id is None else f"AND job_id = {job_id:d}"
    query = f"SELECT id FROM task WHERE wake_at <= ? {mine} ORDER BY wake_at, id LIMIT ?"
    return [row[0] for row in execute(query, (now, limit))]


def next_wake(job_id: int | None) -> float | None:
    mine = "" if job_id is None else f"AND job_id = {job_id:d}"
    wake_at = execute(f"SELECT min(wake_at) FROM task WHERE wake_at IS NOT NULL {mine}").fetchone()[0]
    return None if wake_at is None else float(wake_at)


class Ready(NamedTuple):
    id: int
    job_id: int
    skill: str
    concurrency: int | None
    skill_concurrency: int | None
    stage: str
    probe_at: float | None


def ready() -> list[Ready]:
    """Tasks with items for a worker, the one that has waited longest first."""
    query = f"SELECT {', '.join(Ready._fields)} FROM task WHERE ready_at IS NOT NULL ORDER BY ready_at"
    return [Ready(*row) for row in execute(query)]


def note_claim(task_id: int, batch: int | None, now: float, *, more: bool) -> None:
    """The task goes to the back of the line, or leaves it if it has no `more` for a worker."""
    start = "CASE WHEN scheduled_at > ? THEN scheduled_at ELSE ? END"  # `exact` claims ahead of time
    execute(
        f"UPDATE task SET status = 'running', started_at = coalesce(started_at, {start}), last_heartbeat = ?,"
        " batch = coalesce(?, batch), ready_at = ?, waiting_why = NULL, waiting_until = NULL WHERE id = ?",
        (now, now, now, batch, now if more else None, task_id),
    )


def note_batch(task_id: int, batch: int | None) -> None:
    execute("UPDATE task SET batch = ? WHERE id = ?", (batch, task_id))


def note_done(task_id: int, count: int, seconds: float, now: float) -> None:
    """A success also ends an outage."""
    execute(
        "UPDATE task SET done = done + ?, work_seconds = work_seconds + ?, last_heartbeat = ?,"
        " streak = 0, held_at = NULL, probe_at = NULL WHERE id = ?",
        (count, seconds, now, task_id),
    )


def note_heartbeat(task_id: int, at: float) -> None:
    older = Task.last_heartbeat.is_null() | (Task.last_heartbeat < at)
    Task.update(last_heartbeat=at).where((Task.id == task_id) & older).execute()


def unattended() -> list[Task]:
    """Open tasks that nothing would ever look at again: no timer, no worker, and no task ahead of them."""
    heads = Task.select(fn.MIN(Task.id)).where(_OPEN).group_by(Task.job_id)
    running = Item.select(Item.task_id).where(Item.worker.is_null(False))
    idle = _OPEN & Task.wake_at.is_null() & Task.ready_at.is_null() & Task.id.not_in(running)
    return list(Task.select().where(idle & (Task.stage.is_null(False) | Task.id.in_(heads))))


def input_of(task_id: int) -> Input:
    return Input.fetch(task_id) or Input(task_id=task_id)


def recipe_of(task_id: int) -> str | None:
    found = execute("SELECT recipe FROM input WHERE task_id = ?", (task_id,)).fetchone()
    return found[0] if found else None


def keep_recipe(task_id: int, recipe: str) -> None:
    query = "INSERT INTO input (task_id, recipe) VALUES (?, ?) ON CONFLICT (task_id) DO UPDATE SET recipe = ?"
    execute(query, (task_id, recipe, recipe))


def drop_recipe(task_id: int) -> None:
    execute("DELETE FROM input WHERE task_id = ? AND items IS NULL AND payload IS NULL", (task_id,))
    execute("UPDATE input SET recipe = NULL WHERE task_id = ?", (task_id,))


def seconds_an_item(job_id: int) -> float | None:
    """The average over the job's last tasks that did any work."""
    worked = (Task.job_id == job_id) & (Task.done > 0) & (Task.work_seconds > 0)
    last = list(Task.select(Task.done, Task.work_seconds).where(worked).order_by(Task.id.desc()).limit(10))
    return sum(task.work_seconds for task in last) / sum(task.done for task in last) if last else None


def unrun_since(since: float) -> tuple[int, int, list[int]]:
    """Firings that were missed, those that were caught up, and the jobs of both."""
    missed = list(Task.select().where((Task.finished_at >= since) & (Task.status == "missed")))
    late = list(Task.select(Task.job_id).where(_OPEN & (Task.trigger == "catchup")))
    return sum(task.more_firings + 1 for task in missed), len(late), sorted({t.job_id for t in missed + late})
