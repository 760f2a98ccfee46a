"""Items that wait for a person at an `ask` step: asking, answering, and giving up on an answer."""

from collections.abc import Sequence

from scheduler.executor.protocol import Question
from scheduler.lifecycle.stage_context import StageContext
from scheduler.log import log
from scheduler.reasons import make_reason
from storage import approvals, fingerprints, items, pipeline_items, tasks
from storage.approvals import Approval
from storage.models import Item, Task
from storage.states import ApprovalState, ContentState

DEFAULT_WAIT = 3 * 86400


def ask(context: StageContext, item: Item, step_index: int, question: Question, now: float) -> Approval:
    """Have a pending item wait for the answer to the question of its `ask` step."""
    step = context.steps[step_index]
    until = now + step.extra.get("wait", DEFAULT_WAIT)
    pipeline_items.await_approval(item, now, until)
    approval = approvals.ask(context.job.id, item, question["text"], step.extra.get("who", ()), now, until)
    log(
        "approval asked",
        job=context.job.name,
        task=context.task.label,
        number=approval.number,
        item=item.value or None,
    )
    return approval


def decide(task: Task, answered: Sequence[Approval], by: str, now: float, *, approve: bool) -> list[Approval]:
    """Store someone's answer to these questions of a task, and return those for which it counted.

    It does not count for one that has been answered or has expired meanwhile. A rejected item is skipped,
    and its content is not asked about again. Rejecting a question in `before` cancels the whole task.
    """
    state = ApprovalState.APPROVED if approve else ApprovalState.REJECTED
    current = [approval.reload() for approval in answered]
    counted = [each for each in current if each.state is ApprovalState.WAITING and now < each.expires_at]
    for approval in counted:
        approvals.close(approval, state, now, by)
        log(f"item {state}", task=task.label, number=approval.number, item=approval.item or None, by=by)
        item = items.get(approval.item_id)
        if approve:
            pipeline_items.mark_approved(item)
        else:
            _reject(task, item, by, now)
    if counted:
        tasks.wake(task)
    return counted


def expire(task: Task, now: float) -> None:
    """Leave for the next task the items whose question nobody has answered in time."""
    for approval in approvals.expired(task.id, now):
        approvals.close(approval, ApprovalState.EXPIRED, now)
        item = items.get(approval.item_id)
        pipeline_items.leave_for_next_task(item)
        if not item.is_counted:
            tasks.request_cancel(task, make_reason("reason.unanswered"))


def any_expired(task: Task) -> bool:
    return any(approval.state is ApprovalState.EXPIRED for approval in approvals.of_task(task.id))


def withdraw_all(task: Task, now: float) -> None:
    """Take back the questions of a task that has ended."""
    for approval in approvals.waiting(task.id):
        approvals.close(approval, ApprovalState.WITHDRAWN, now)
        pipeline_items.leave_for_next_task(items.get(approval.item_id))


def _reject(task: Task, item: Item, by: str, now: float) -> None:
    pipeline_items.mark_rejected(task, item, now)
    if item.fingerprint:
        fingerprints.record(item.fingerprint, task.job_id, task.id, ContentState.REJECTED)
    if not item.is_counted:
        tasks.request_cancel(task, make_reason("reason.rejected", by=by))
