"""The `retry` command: running a task's unfinished items again. `rules.py` has the automatic retries."""

from collections.abc import Mapping, Sequence
from typing import Any

from scheduler.config import Catalog
from scheduler.lifecycle import snapshots
from scheduler.lifecycle.admit import readmit
from scheduler.reasons import Refusal
from storage import fingerprints, items, jobs, payloads, pipeline_items, tasks
from storage.models import Item, Task
from storage.queries import progress
from storage.states import Stage, TaskStatus


def retry(
    task: Task,
    catalog: Catalog,
    now: float,
    picked: Sequence[Item] | None = None,
    params: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> int:
    """Run a task's items again with today's version of its skill, and return how many are left to run.

    `picked` is from `progress.failed_or_retrying`. Without it, all of those that are not ignored run again,
    and so do those that were done without their optional steps. A task that had ended waits for its turn
    like a new one, and then runs `before` and `after` again, but not a source that has listed its items.
    """
    job = jobs.by_id(task.job_id)
    if task.cancel_reason and not task.has_ended:
        raise Refusal("task.stopping", task=task.label)
    if payloads.was_dropped(task.id):
        raise Refusal("hook.payload_dropped", task=task.label)
    again = _unfinished_items(task) if picked is None else picked
    if job.is_monitor or not (again or _was_cut_short(task)):
        only_ignored = progress.has_only_ignored_failures(task.id)
        raise Refusal("task.only_ignored" if only_ignored else "task.nothing_to_retry", task=task.label)
    all_params = {**(task.params or {}), **(params or {})}
    all_options = {**(task.options or {}), **(options or {})}
    snapshot = catalog.snapshot(job.skill, job.params | all_params, job.options, all_options)

    if task.has_ended and readmit(task, job, snapshot.options):
        raise Refusal("task.backlog", job=job.name, backlog=snapshot.options.backlog)
    for item in again:
        items.reset(task, item)
        if item.fingerprint:
            fingerprints.forget(item.fingerprint, job.id)
    if task.is_pipeline:  # today's skill may need other resources
        pipeline_items.end_open_ended_waits(task.id)
    tasks.note_retry(task, all_params, all_options, degraded=bool(progress.degraded(task.id, 1)))

    if task.stage is Stage.AFTER and task.left:  # `after` may have undone what `before` set up
        tasks.rewind(task)
    if task.stage is None:
        items.withdraw_stage_items(task)
    else:
        snapshots.store(task, snapshot, now)
        tasks.set_degrade_time(task, snapshots.degrade_at(task, snapshot, now))
        tasks.wake(task)
    return task.left


def _unfinished_items(task: Task) -> list[Item]:
    failed = [item for item in progress.failed_or_retrying(task.id) if not item.ignored]
    return [*failed, *progress.degraded(task.id)]


def _was_cut_short(task: Task) -> bool:
    """Tell whether the task ended with work undone that is not a failed item's."""
    if not task.has_ended or task.status is TaskStatus.SUCCEEDED:
        return False
    return task.status is TaskStatus.CANCELLED or task.left > 0 or not task.failed
