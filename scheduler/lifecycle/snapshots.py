"""A task's snapshot: the version of its skill, parameters and options that it keeps while it runs."""

import hashlib
import json
from typing import Any

from scheduler.config import Catalog, TaskSnapshot, dump_snapshot, load_snapshot, segments
from scheduler.config.options import AUTO
from scheduler.lifecycle import rules
from storage import task_inputs, tasks
from storage.models import Job, Task
from storage.queries import speed


def params_of(task: Task, job: Job) -> dict[str, Any]:
    return {**job.params, **(task.params or {})}


def fresh(task: Task, job: Job, catalog: Catalog) -> TaskSnapshot:
    """Return the snapshot that the task would get under today's `cronbeat.toml`."""
    return catalog.snapshot(job.skill, params_of(task, job), job.options, task.options or {})


def store(task: Task, snapshot: TaskSnapshot, now: float) -> None:
    """Make this the task's snapshot. Its `window` and `deadline` count from now."""
    skill = snapshot.skill
    is_pipeline = task.is_pipeline or any(
        segments.is_pipeline(snapshot, stage) for stage in ("before", "steps", "after")
    )
    limits = tasks.Limits(
        skill.name, snapshot.options.concurrency, skill.concurrency, bool(skill.resources), is_pipeline
    )
    tasks.set_snapshot(task, dump_snapshot(snapshot), limits, opened_at=task.earliest_start(now))


def find(task_id: int) -> TaskSnapshot | None:
    """Return the task's snapshot, which it has only from when it is opened until it ends."""
    text = task_inputs.snapshot_of(task_id)
    return load_snapshot(text) if text else None


def stored(task_id: int) -> TaskSnapshot:
    """Return the snapshot of a task that must have one."""
    if snapshot := find(task_id):
        return snapshot
    raise LookupError(f"T{task_id} has no snapshot")


def skill_digest(snapshot: TaskSnapshot) -> str:
    """Return a digest of the skill's name and parameters. Jobs with the same one share what is processed."""
    text = json.dumps([snapshot.skill.name, snapshot.params], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def degrade_at(task: Task, snapshot: TaskSnapshot, opened_at: float, slots: int = 1) -> float | None:
    """Return when the task's `window` ends and optional steps are dropped, or None if it has no window."""
    window = snapshot.options.window
    if window == AUTO:
        average = speed.seconds_per_item(task.job_id)
        if not average or not task.left:
            return None
        window = rules.suggested_window(
            rules.time_to_allow(average, task.left, rules.at_once(snapshot, slots))
        )
    return opened_at + window if window else None
