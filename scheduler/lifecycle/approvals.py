"""Items that wait for a person at an `ask` step: asking, answering, and giving up on an answer."""

import os
from collections.abc import Sequence

from scheduler.executor.protocol import Question
from scheduler.lifecycle import questions, sending
from scheduler.lifecycle.stage_context import StageContext
from scheduler.log import log
from scheduler.reasons import make_reason
from storage import approvals, fingerprints, items, outbox, people, pipeline_items, tasks
from storage.approvals import Approval
from storage.messages import Notice
from storage.models import Item, Task
from storage.outbox import attachments
from storage.states import ApprovalState, ContentState

DEFAULT_WAIT = 3 * 86400


def ask(context: StageContext, item: Item, step_index: int, question: Question, now: float) -> Approval:
    """Have a pending item wait for the answer to the question of its `ask` step."""
    step = context.steps[step_index]
    wait = step.extra.get("wait", DEFAULT_WAIT)
    until = now + wait
    _withdraw_replaced(context.task, item, now)
    pipeline_items.await_approval(item, now, until)
    approval = approvals.ask(context.job.id, item, question["text"], step.extra.get("who", ()), now, until)
    message = questions.message_for(context.task, now, wait)
    previews = []
    if preview := question.get("preview"):
        previews = sending.folders_of(preview)
        sending.attach(message, context, item, preview, kept_until=until)
    approvals.note_message(approval, message.id, [os.path.basename(folder) for folder in previews])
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
        _close(approval, state, now, by)
        log(f"item {state}", task=task.label, number=approval.number, item=approval.item or None, by=by)
        item = items.get(approval.item_id)
        if approve:
            pipeline_items.mark_approved(item)
        else:
            _reject(task, item, by, now)
    if counted:
        questions.drop_finished_messages(task.job_id, now)
        tasks.wake(task)
    return counted


def expire(task: Task, now: float) -> None:
    """Leave for the next task the items whose question nobody has answered in time."""
    expired = approvals.expired(task.id, now)
    for approval in expired:
        _close(approval, ApprovalState.EXPIRED, now)
        item = items.get(approval.item_id)
        pipeline_items.leave_for_next_task(item)
        if not item.is_counted:
            tasks.request_cancel(task, make_reason("reason.unanswered"))
            # A cancelled task has no summary, which is how people hear of the other expiries.
            outbox.post(Notice(make_reason("approval.expired", task=task.label)), now, task.job_id, task.id)
    if expired:
        questions.drop_finished_messages(task.job_id, now)


def any_expired(task: Task) -> bool:
    return any(approval.state is ApprovalState.EXPIRED for approval in approvals.of_task(task.id))


def withdraw_all(task: Task, now: float) -> None:
    """Take back the questions of a task that has ended."""
    waiting = approvals.waiting(task.id)
    for approval in waiting:
        _close(approval, ApprovalState.WITHDRAWN, now)
        pipeline_items.leave_for_next_task(items.get(approval.item_id))
    if waiting:
        questions.drop_finished_messages(task.job_id, now)


def _withdraw_replaced(task: Task, item: Item, now: float) -> None:
    """Take back earlier tasks' questions about a file that has since been replaced, and skip their items.

    People would otherwise be asked about one file twice, and a yes to the older question would publish
    nothing. Only a question from before this task began is sure to be about the older content.
    """
    if not item.fingerprint:
        return
    outdated = approvals.waiting_about_other_content(task.job_id, item, task.created_at)
    for approval in outdated:
        earlier = tasks.get(approval.task_id)
        _close(approval, ApprovalState.WITHDRAWN, now)
        pipeline_items.skip_unapproved(earlier, items.get(approval.item_id), now)
        tasks.wake(earlier)
    if outdated:
        questions.drop_finished_messages(task.job_id, now)


def _close(approval: Approval, state: ApprovalState, now: float, by: str | None = None) -> None:
    """End a question, and discard its previews, which also ends the links to them."""
    approvals.close(approval, state, now, by)
    if approval.previews:
        attachments.withdraw_copies(approval.previews, now)


def _reject(task: Task, item: Item, by: str, now: float) -> None:
    pipeline_items.skip_unapproved(task, item, now)
    if item.fingerprint:
        fingerprints.record(item.fingerprint, task.job_id, task.id, ContentState.REJECTED)
    if not item.is_counted:
        tasks.request_cancel(task, make_reason("reason.rejected", by=people.name_of(by)))
