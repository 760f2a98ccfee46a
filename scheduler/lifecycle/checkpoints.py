"""An item's progress through its segments: storing it, falling back when it is spoilt, and discarding it."""

from scheduler.config import segments
from scheduler.executor.protocol import SegmentDoneReport
from scheduler.lifecycle import approvals, failures
from scheduler.lifecycle.events import TaskEnded
from scheduler.lifecycle.stage_context import StageContext
from scheduler.reasons import make_reason
from storage import attempts, item_claims, items, pipeline_items, tasks
from storage.attempts import Printed
from storage.db.signals import announce
from storage.item_claims import Claim
from storage.models import Job
from storage.states import ItemStatus, TaskStatus


def store(context: StageContext, claim: Claim, report: SegmentDoneReport, now: float) -> None:
    """Store that a segment has succeeded. The item can then be claimed again, or waits for people."""
    item = item_claims.claimed(claim)
    if not item:
        return
    end = report["state"]["step"]
    folder = context.item_folder(claim)
    work = segments.digest_of_work(context.snapshot, context.stage.value, end)
    state = {**report["state"], "folder": folder, "work": work, "name": context.steps[end - 1].name}
    first_step = claim.resume["step"] if claim.resume else 0
    pipeline_items.note_segment_time(item, first_step, context.resource_for(claim), now - claim.started_at)
    pipeline_items.hand_over(item, folder, state, is_checkpoint=bool(state["copy"]))
    tasks.note_segment(item.task_id, now - claim.started_at if item.is_counted else 0, now)
    if "output" in report:
        stdout = report.get("stdout") if context.snapshot.options.posts_output else None
        attempts.record_successes([Printed(claim, report["output"], stdout)], now)
    if "degraded" in report:
        items.mark_degraded(item.id)
    if "question" in report:
        approvals.ask(context, item, end - 1, report["question"], now)
    announce("work")  # another machine may wait for its slot, or have the resource that it needs next


def start_over(claim: Claim, now: float) -> None:
    """Send an item back to its first step, because its content or its earlier steps have changed."""
    if item := item_claims.claimed(claim):
        items.forget_progress(item)
        failures.lose([item], make_reason("reason.started_over"), now, is_anomaly=False)


def fall_back(claim: Claim, now: float) -> None:
    """Send an item back whose files are not as its last segment left them: to an older checkpoint, if any."""
    item = item_claims.claimed(claim)
    if not item:
        return
    if item.handover in (None, item.checkpoint):
        items.forget_progress(item)
    failures.lose([item], make_reason("reason.checkpoint_lost"), now)


def discard_after_task(event: TaskEnded) -> None:
    """Discard an ended task's questions and folders. Failed items keep their checkpoints, for `retry`."""
    task = event.task
    if not task.is_pipeline:
        return
    approvals.withdraw_all(task, event.now)
    pipeline_items.end_open_ended_waits(task.id)
    may_be_retried = task.status is not TaskStatus.CANCELLED and not event.job.is_removed
    for item in pipeline_items.with_progress(task.id):
        if not (may_be_retried and item.status is ItemStatus.FAILED and not item.ignored):
            items.forget_progress(item)


def discard_of_job(job: Job) -> None:
    """Discard the checkpoints that a job's failed items have kept."""
    for item in pipeline_items.failed_with_progress(job.id):
        items.forget_progress(item)
