"""Stores what went wrong in an attempt, and decides whether its item is tried again, waits or is given up."""

from collections.abc import Sequence
from dataclasses import replace

from scheduler.config import Options, Step
from scheduler.executor.protocol import FailedReport
from scheduler.lifecycle import anomalies, rules, snapshots
from scheduler.lifecycle.stage_context import StageContext
from scheduler.log import log
from scheduler.reasons import Reason, make_reason
from storage import attempts, item_claims, items, outbox, pipeline_items, tasks
from storage.item_claims import Claim
from storage.messages import Notice
from storage.models import Item, Task
from storage.queries import progress
from storage.states import TaskStatus


def fail(context: StageContext, claim: Claim, report: FailedReport, now: float) -> None:
    """Count a failed attempt as an anomaly, and spend one of the item's retries unless there is an outage."""
    item = item_claims.claimed(claim)
    if not item:
        return
    task, options, reason = tasks.get(item.task_id), context.snapshot.options, report["reason"]
    items.note_activity(item, heartbeat=report.get("heartbeat", item.heartbeat))
    tasks.note_heartbeat(task.id, item.heartbeat or now)
    attempts.record(item, now, reason, report.get("output"))
    anomalies.count(task, options, item, reason, now)

    final = report.get("final", False) or report.get("status") in options.no_retry
    if not final and item.is_counted and _count_towards_outage(task, item, options, now):
        items.note_failure(task, item, reason, spends_retry=False)
        items.release(item)
    else:
        step_index = report.get("step")
        if step_index is not None and _has_own_retries(context.steps[step_index]):
            _spend_retry_of_step(task, item, context, step_index, reason, now, final=final)
        else:
            _spend_retry(task, item, options, reason, now, final=final)
    if task.status is TaskStatus.STUCK and progress.count_running(task.id):
        tasks.mark_running(task)


def lose(lost: Sequence[Item], reason: Reason, now: float, *, is_anomaly: bool = True) -> None:
    """Take back running items of one task whose results are lost, as when their worker died.

    Together they count as one anomaly. They run again at once, and spend no retry the first few times.
    """
    task = tasks.get(lost[0].task_id)
    if task.has_ended:
        hand_back(lost)
        return
    options = snapshots.stored(task.id).options
    if is_anomaly:
        anomalies.count(task, options, lost[0], reason, now)
    for item in lost:
        attempts.record(item, now, reason, item.output)
        items.count_loss(item)
        if item.publish or item.losses <= rules.FREE_LOSSES:
            items.release(item)
        else:
            _spend_retry(task, item, options, reason, now)


def lose_staged_files(claim: Claim, now: float) -> None:
    """Run an item's steps again, because their files vanished before they were published."""
    if item := item_claims.claimed(claim):
        items.drop_result(item)
        lose([item], make_reason("reason.staged_files_lost"), now)


def hand_back(stopped: Sequence[Item]) -> None:
    """Release items whose attempts we stopped ourselves. It is nobody's fault, so nothing is counted."""
    for item in stopped:
        items.release(item)


def mark_stuck(claim: Claim, heartbeat: float) -> None:
    """Show that an attempt has gone silent. Its supervisor is killing it, and will report the failure."""
    if item := item_claims.claimed(claim):
        items.note_activity(item, heartbeat=heartbeat)
        task = tasks.get(item.task_id)
        tasks.mark_stuck(task)
        log(
            "stuck",
            "warning",
            task=task.label,
            dispatch=task.dispatch_id,
            batch=claim.batch,
            item=claim.value,
        )


def _count_towards_outage(task: Task, item: Item, options: Options, now: float) -> bool:
    """Note one more failure in a row, and tell whether the task is in an outage.

    When many different items fail one after another, the cause is likely something that they all need. For
    up to `hold`, only one item is then tried at a time, and its failure spends no retry.
    """
    if options.hold and not task.outage_since:
        if item.reason is None:
            tasks.count_first_failure(task)
        if task.consecutive_failures >= rules.OUTAGE_FAILURES and task.left > 1:
            tasks.begin_outage(task, now)
            if options.notify != "never":
                why = make_reason("reason.held", task=task.label, hold=options.hold)
                outbox.post(Notice(why), now, task.job_id, task.id)
    if not task.probe_at:
        return False
    tasks.set_probe_time(task, now + rules.probe_delay(now - (task.outage_since or now)))
    return True


def _spend_retry(
    task: Task, item: Item, options: Options, reason: Reason, now: float, *, final: bool = False
) -> None:
    items.note_failure(task, item, reason, spends_retry=True)
    _retry_or_give_up(task, item, None if final else rules.retry_delay(options, item.failures), now)


def _has_own_retries(step: Step) -> bool:
    return step.retries is not None or step.backoff is not None


def _spend_retry_of_step(
    task: Task, item: Item, context: StageContext, index: int, reason: Reason, now: float, *, final: bool
) -> None:
    """Spend one of a step's own retries, which leaves those of the item's other steps as they are."""
    step, options = context.steps[index], context.snapshot.options
    options = replace(
        options,
        retries=options.retries if step.retries is None else step.retries,
        backoff=step.backoff or options.backoff,
    )
    items.note_failure(task, item, reason, spends_retry=False)
    failures = pipeline_items.count_step_failure(item, index)
    _retry_or_give_up(task, item, None if final else rules.retry_delay(options, failures), now)


def _retry_or_give_up(task: Task, item: Item, delay: float | None, now: float) -> None:
    if delay is None:
        items.give_up(task, item, now)
    elif delay:
        items.back_off(item, now, now + delay)
    else:
        items.release(item)
