"""The `ignore` command: giving items up for good."""

from collections.abc import Sequence

from scheduler.config import Catalog
from scheduler.reasons import Refusal
from storage import fingerprints, items, tasks
from storage.models import Item, Task
from storage.queries import progress
from storage.states import ContentState, ItemStatus


def ignore(task: Task, catalog: Catalog, now: float, picked: Sequence[Item] | None = None) -> int:
    """Give items up, and set their content aside until it changes. Returns how many those were.

    `picked` is from `progress.failed_or_retrying`, and defaults to all of those.
    """
    candidates = progress.failed_or_retrying(task.id) if picked is None else picked
    chosen = [item for item in candidates if item.is_counted]
    if not chosen:
        raise Refusal("task.nothing_to_ignore", task=task.label)
    for item in chosen:
        if item.status is ItemStatus.PENDING:
            items.give_up(task, item, now)
        items.mark_ignored(item)
        items.forget_progress(item)
        if item.fingerprint:
            fingerprints.record(item.fingerprint, task.job_id, task.id, ContentState.SET_ASIDE)
    if not task.has_ended:
        tasks.wake(task)
    return len(chosen)
