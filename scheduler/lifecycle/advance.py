"""Moves a task through its stages: `before`, the source, its items, and `after`."""

from typing import Any

from scheduler.config import Catalog, TaskSnapshot
from scheduler.lifecycle import (
    admit,
    approvals,
    backfills,
    delays,
    finish_by,
    inline_steps,
    monitors,
    questions,
    rules,
    snapshots,
    waits,
)
from scheduler.lifecycle.finish import finish
from scheduler.log import log
from scheduler.reasons import Refusal, make_reason
from storage import items, jobs, outbox, task_inputs, tasks
from storage.items import NewItem
from storage.messages import Notice
from storage.models import Job, Task
from storage.queries import progress
from storage.states import ItemStatus, Stage, TaskStatus, WaitReason


class PatternsUnchecked(Exception):
    """Opening the task would run the owner's regular expressions, which must not hold the write lock.

    Call `Catalog.snapshot` with these after the commit. The task stays due, and opens at the next try.
    """

    def __init__(self, skill: str, params: dict[str, Any]) -> None:
        self.skill, self.params = skill, params


def advance(task_id: int, catalog: Catalog, now: float, slots: int) -> None:
    """Take a task as far as it goes without a supervisor. It is safe to call at any time.

    Afterwards the task has ended, or something is sure to wake it: a timer (`wake_at`), items to claim
    (`ready_at`), a running attempt, or the end of the task that it waits for.
    """
    task = tasks.get(task_id)
    if task.is_pipeline and not task.has_ended:
        approvals.expire(task, now)
    if task.has_ended or (task.cancel_reason and progress.count_running(task.id)):
        tasks.clear_wakeup(task)
        return
    job = jobs.by_id(task.job_id)
    if task.cancel_reason:
        finish(task, catalog, now, TaskStatus.CANCELLED, task.cancel_reason)
    elif job.is_monitor:
        monitors.await_ping(task, job, catalog, now)
    elif task.waiting_why is WaitReason.OVERLAP:
        tasks.clear_wakeup(task)
    elif task.stage:
        _go_through_stages(task, job, snapshots.stored(task.id), catalog, now, slots)
    elif _is_held_back(task, job, catalog, now):
        return
    elif snapshot := _open(task, job, catalog, now):
        _enter(_next_stage(task, snapshot) or Stage.STEPS, task, snapshot, now, slots)
        _go_through_stages(task, job, snapshot, catalog, now, slots)


def _is_held_back(task: Task, job: Job, catalog: Catalog, now: float) -> bool:
    """Keep a task from being opened while it must give way or wait, and tell whether it is."""
    if task.backfill_id and backfills.give_way(task, job, None, catalog):
        return True
    options = catalog.options(job.skill, job.options, task.options or {})
    if wait := delays.before_opening(task, job, options, catalog, now):
        tasks.set_wakeup(task, ready_at=None, wake_at=wait.until, wait=wait)
        return True
    if delays.was_paused_meanwhile(task, job, now):
        finish(task, catalog, now, TaskStatus.CANCELLED, make_reason("timing.paused_while_held"))
        return True
    return False


def _open(task: Task, job: Job, catalog: Catalog, now: float) -> TaskSnapshot | None:
    """Give the task its snapshot. If its job no longer fits any skill, fail the task and return None."""
    if not catalog.patterns_checked(job.skill, params := snapshots.params_of(task, job)):
        raise PatternsUnchecked(job.skill, params)
    try:
        snapshot = snapshots.fresh(task, job, catalog)
    except Refusal as refusal:
        finish(task, catalog, now, TaskStatus.FAILED, make_reason("reason.unbound", why=refusal.reason))
        return None
    snapshots.store(task, snapshot, now)
    if snapshot.options.forget_mounts:
        jobs.set_mounts(job, {})
    log("task started", job=job.name, task=task.label, dispatch=task.dispatch_id, skill=snapshot.skill.name)
    return snapshot


def _go_through_stages(
    task: Task, job: Job, snapshot: TaskSnapshot, catalog: Catalog, now: float, slots: int
) -> None:
    """Leave behind each stage that is over, until one has work or the task ends."""
    while not _stay_in_stage(task, job, snapshot, catalog, now, slots):
        stage_item = items.get(task.stage_item) if task.stage_item else None
        if stage_item and stage_item.status is ItemStatus.FAILED:
            finish(task, catalog, now, TaskStatus.FAILED, stage_item.reason)
            return
        stage = _next_stage(task, snapshot)
        if stage is None:
            _finish_last_stage(task, snapshot, catalog, now)
            return
        _enter(stage, task, snapshot, now, slots)
    if task.waiting_why is WaitReason.APPROVAL and job.is_removed:
        finish(task, catalog, now, TaskStatus.CANCELLED, make_reason("reason.job_removed"))
    elif task.waiting_why is WaitReason.APPROVAL:
        questions.release_for_idle(task, now)
        admit.pass_turn_on(job, catalog)


def _next_stage(task: Task, snapshot: TaskSnapshot) -> Stage | None:
    """Return the stage after the task's present one, leaving out those with nothing to do."""
    skill, runs_steps = snapshot.skill, not snapshot.options.mark_done
    if task.stage is None and skill.before and runs_steps and (task.left or not task.listed):
        return Stage.BEFORE
    if task.stage in (None, Stage.BEFORE):
        needs_listing = not task.listed and (skill.source or task_inputs.has_items(task.id))
        return Stage.SOURCE if needs_listing else Stage.STEPS
    if task.stage is Stage.SOURCE:
        return Stage.STEPS
    if task.stage is Stage.STEPS and skill.after and runs_steps:
        return Stage.AFTER
    return None


def _enter(stage: Stage, task: Task, snapshot: TaskSnapshot, now: float, slots: int) -> None:
    if stage is not Stage.STEPS:
        tasks.enter_stage(task, stage, items.add_for_stage(task, stage))
        return
    if not task.listed:  # with no source, the steps run once, for an item with no value
        items.add(task.id, 1, 1, [NewItem("")])
        tasks.note_listing(task, stored=1)
    tasks.enter_stage(task, stage, None)
    degrade_at = snapshots.degrade_at(task, snapshot, task.opened_at or now, slots)
    if degrade_at != task.degrade_at:
        tasks.set_degrade_time(task, degrade_at)


def _stay_in_stage(
    task: Task, job: Job, snapshot: TaskSnapshot, catalog: Catalog, now: float, slots: int
) -> bool:
    """Store what will wake the task in its present stage, or return False if that stage is over."""
    items.end_waits(task.id, now)
    inline = inline_steps.can_run(task, snapshot)
    wakeup = waits.next_wakeup(task, snapshot.options, now, starts_at_once=inline)
    if wakeup is None:
        return False
    waits_for_people = wakeup.wait is not None and wakeup.wait.reason is WaitReason.APPROVAL
    if task.backfill_id and not waits_for_people and backfills.give_way(task, job, snapshot, catalog):
        return True
    if snapshot.options.avoid:
        wakeup = delays.around_windows(wakeup, task, snapshot.options, catalog, now)
    tasks.set_wakeup(task, ready_at=wakeup.ready_at, wake_at=wakeup.wake_at, wait=wakeup.wait)
    if inline and wakeup.ready_at:
        return inline_steps.run(task, job, catalog, now)
    if snapshot.options.finish_by or task.finish_by:
        review_at = finish_by.review(task, snapshot, catalog, now, slots)
        wake_at = min(filter(None, (wakeup.wake_at, review_at)), default=None)
        tasks.set_wakeup(task, ready_at=wakeup.ready_at, wake_at=wake_at, wait=wakeup.wait)
    _degrade_if_late(task, snapshot, now)
    return True


def _degrade_if_late(task: Task, snapshot: TaskSnapshot, now: float) -> None:
    """Mark a task that has passed its window, and say so if that drops any step."""
    if task.degraded or task.stage is not Stage.STEPS or not task.degrade_at or now < task.degrade_at:
        return
    tasks.mark_degraded(task)
    log("task degraded", "warning", task=task.label, dispatch=task.dispatch_id)
    if snapshot.options.notify != "never" and any(step.optional for step in snapshot.skill.steps):
        outbox.post(Notice(make_reason("reason.degraded", task=task.label)), now, task.job_id, task.id)


def _finish_last_stage(task: Task, snapshot: TaskSnapshot, catalog: Catalog, now: float) -> None:
    reason = None
    if task.left:
        is_unanswered = task.is_pipeline and approvals.any_expired(task)
        reason = make_reason("reason.left_unanswered" if is_unanswered else "reason.deadline", left=task.left)
    if task.failed:
        first = (
            progress.first_unignored_failure(task.id)
            or progress.with_status(task.id, ItemStatus.FAILED, 1)[0]
        )
        # The failure is the task's reason, and carries with it why other items were left undone.
        reason = first.reason | {"left_because": reason} if reason else first.reason
    finish(task, catalog, now, rules.final_status(snapshot.options, task.failed, task.left), reason)
