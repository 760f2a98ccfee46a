"""Which version of its skill a task runs, and what follows from it."""

import hashlib
import json

from scheduler.config import Catalog, TaskSnapshot, load_snapshot
from scheduler.config.options import AUTO
from scheduler.lifecycle import rules
from storage import tasks
from storage.models import Job, Task


def fresh(task: Task, job: Job, catalog: Catalog) -> TaskSnapshot:
    return catalog.snapshot(job.skill, {**job.params, **(task.params or {})}, job.options, task.options or {})


def of(task_id: int) -> TaskSnapshot:
    """The recipe that an opened task started with."""
    return load_snapshot(tasks.recipe_of(task_id) or "")


def digest(snapshot: TaskSnapshot) -> str:
    """The same for all jobs with this skill and these parameters, which share what they have processed."""
    return hashlib.sha256(
        json.dumps([snapshot.skill.name, snapshot.params], sort_keys=True).encode()
    ).hexdigest()[:32]


def degrade_at(task: Task, snapshot: TaskSnapshot, opened_at: float, workers: int = 1) -> float | None:
    window = snapshot.options.window
    if window == AUTO:
        average = tasks.seconds_an_item(task.job_id)
        if not average or not task.left:
            return None
        at_once = rules.at_once(snapshot, workers)
        window = rules.suggested_window(rules.estimate(average, task.left, at_once))
    return window and opened_at + window
