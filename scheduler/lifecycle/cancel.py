"""Ending a task before its work is done: by `cancel`, or because a new firing takes its place."""

from scheduler.config import Catalog
from scheduler.lifecycle import snapshots
from scheduler.lifecycle.finish import finish
from scheduler.reasons import Reason, Refusal, make_reason
from storage import items, task_inputs, tasks
from storage.models import Task
from storage.queries import progress
from storage.states import ItemStatus, Stage, TaskStatus, WaitReason


def cancel(task: Task, catalog: Catalog, now: float, why: Reason | None = None) -> None:
    """Cancel a task. It ends at once, or, if it has running attempts, when the workers have stopped them."""
    if task.has_ended:
        raise Refusal("task.ended", task=task.label, status=make_reason(f"status.{task.status}"))
    why = why or make_reason("reason.cancelled")
    tasks.request_cancel(task, why)
    if not progress.count_running(task.id):
        finish(task, catalog, now, TaskStatus.CANCELLED, why)


def supersede(task: Task, catalog: Catalog, now: float) -> bool:
    """Fail a task that only waits to try again what its job's new firing will do now. Tells whether it did.

    Without this, a check that runs every 10 seconds would sit out a minute's backoff. A task with items,
    values, a day, a payload or checkpoints of its own is never superseded, since those would be lost.
    """
    if task.waiting_why is not WaitReason.BACKOFF or task.stage is not Stage.STEPS or task.cancel_reason:
        return False
    if task.params or task.options or task.is_pipeline or snapshots.stored(task.id).skill.source:
        return False
    if task.day or task_inputs.has_items(task.id) or task_inputs.has_payload(task.id):
        return False
    for item in progress.with_status(task.id, ItemStatus.PENDING):
        items.give_up(task, item, now)
    # Its anomalies go on counting in the next task, which alerts when they are too many.
    finish(task, catalog, now, TaskStatus.FAILED, task.reason, quiet=True)
    return True
