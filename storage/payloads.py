"""Bounds the disk space of webhooks' payloads, which are kept after a task's end so that `retry` has them."""

from peewee import fn

from storage.db.database import transaction
from storage.models import Task, TaskInput

_DROPPED = b""  # a task that never had a payload has null, or no row
_ROWS_A_COMMIT = 500
_BYTES_A_COMMIT = 16 << 20


def trim(most: int) -> int:
    """Drop the payloads of the oldest ended tasks until all take at most `most` bytes, or none can go.

    Returns the bytes that are left. It makes short transactions of its own, so call it outside one.
    """
    size = fn.LENGTH(TaskInput.payload).coerce(False)
    used = int(TaskInput.select(fn.SUM(size).coerce(False)).scalar() or 0)
    ended_task = (Task.id == TaskInput.task_id) & Task.finished_at.is_null(False)
    has_ended = fn.EXISTS(Task.select(Task.id).where(ended_task))
    last_id = 0
    while used > most:
        oldest = TaskInput.select(TaskInput.task_id, size).where(
            (TaskInput.task_id > last_id) & (size > 0) & has_ended
        )
        sizes: dict[int, int] = {}
        freed = 0
        for task_id, length in oldest.order_by(TaskInput.task_id).limit(_ROWS_A_COMMIT).tuples().execute():
            if used - freed > most and freed < _BYTES_A_COMMIT:
                sizes[task_id] = length
                freed += length
        if not sizes:
            break
        last_id = max(sizes)
        with transaction():  # `has_ended` again, because `retry` may have reopened a task meanwhile
            drop = TaskInput.update(payload=_DROPPED)
            drop.where(TaskInput.task_id.in_(list(sizes)) & has_ended).execute()
        used -= freed
    return used


def was_dropped(task_id: int) -> bool:
    """Tell whether the task had a payload that `trim` has taken away."""
    dropped = (TaskInput.task_id == task_id) & (fn.LENGTH(TaskInput.payload) == 0)
    return bool(TaskInput.select(TaskInput.task_id).where(dropped).exists())
