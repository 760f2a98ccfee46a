"""What is stored for `finish_by`: a task's target, the one warning of it, and which items lose steps."""

from collections.abc import Sequence

from storage import key_values
from storage.db.table import update_row
from storage.messages import Reason
from storage.models import IS_OPEN, Task

_EARLY = "early_warning:"


def set_target(task: Task, target: float | None, warning: Reason | None) -> None:
    """Store when the task should be done. `warning` is one that was given before it began."""
    update_row(task, IS_OPEN, finish_by=target, late_warning=warning, dropping=None, review_at=None)


def note_warning(task: Task, warning: Reason) -> None:
    update_row(task, f"{IS_OPEN} AND late_warning IS NULL", late_warning=warning)


def note_review(task: Task, dropping: Sequence[float] | None, next_at: float) -> None:
    update_row(task, IS_OPEN, dropping=list(dropping) if dropping else None, review_at=next_at)


def note_early_warning(job_id: int, warning: Reason) -> None:
    key_values.put(f"{_EARLY}{job_id}", warning)


def early_warning(job_id: int, target: float | None) -> Reason | None:
    """Return the warning that a job would miss this target, if one was given before its task began."""
    warning: Reason | None = key_values.get(f"{_EARLY}{job_id}")
    return warning if warning and warning["target"] == target else None


def early_warnings(now: float) -> dict[int, Reason]:
    """Return, by job, the warnings of tasks that are not yet due."""
    stored = key_values.with_prefix(_EARLY)
    return {int(job_id): warning for job_id, warning in stored.items() if warning["due"] > now}


def warned_tasks(since: float) -> list[Task]:
    """Return the tasks that had a warning, and are open or have ended since a time, oldest first."""
    warned = Task.select().where(Task.late_warning.is_null(False))
    found = [*warned.where(Task.finished_at >= since), *warned.where(Task.finished_at.is_null())]
    return sorted(found, key=lambda task: task.id)
