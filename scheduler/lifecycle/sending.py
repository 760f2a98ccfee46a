"""Posts the files of `send` steps: once for each item, and in few messages, since chats have quotas.

A step's first few results get a message each. The rest are gathered into a list, which goes out when the
task ends. The functions that store files return the folders of the copies that are not needed after all.
"""

import os

from scheduler.executor.protocol import RESULTS, KeptFiles, SendReport
from scheduler.lifecycle import trials
from scheduler.lifecycle.events import TaskEnded
from scheduler.lifecycle.stage_context import StageContext
from storage import item_claims
from storage.item_claims import Claim
from storage.messages import Files, MessageKind, MoreFiles
from storage.models import Item, Task
from storage.outbox import Message, attachments, messages
from storage.outbox.attachments import Copy, Showing
from storage.states import Stage, TaskStatus, Trigger

SENT_SINGLY = 5  # by one step, in one task or within SPAN
SPAN = 3600  # also the longest that a list waits, and the least between two lists of one job
PUBLISHING_WAIT = 10  # the longest that a last step's message waits, so that it can name the published file


def post(context: StageContext, claim: Claim, report: SendReport, now: float) -> list[str]:
    """Post a step's files, unless its claim was lost or an earlier attempt has posted them."""
    task, step, kept = context.task, report["step"], report["kept"]
    # `before` and `after` run anew after `retry`, and what they send may then say something else.
    version = (claim.fingerprint or "") if context.stage is Stage.STEPS else str(task.times_retried)
    item = item_claims.claimed(claim)
    if not item or task.reload().cancel_reason or attachments.was_sent(claim.id, step, version):
        return folders_of(kept)
    if step == RESULTS:
        attachments.note_sent(task, claim.id, step, version, now, gathered=True)
        return attach(trials.coming_report(task, now), context, claim, kept)
    gathered = _has_sent_enough(task, step, now)
    attachments.note_sent(task, claim.id, step, version, now, gathered=gathered)
    if gathered:
        return attach(_open_list(task, now), context, claim, kept, Showing.LINK)
    message = messages.post(Files(report["text"]), now, task.job_id, task.id)
    if context.steps[-1].kind == "send" and any(_is_staged(file["origin"]) for file in kept["files"]):
        messages.hold(message, now + PUBLISHING_WAIT)
    return attach(message, context, claim, kept, Showing.TABLE if report["as_table"] else Showing.UPLOAD)


def attach(
    message: Message,
    context: StageContext,
    claim: Claim | Item,
    kept: KeptFiles,
    showing: Showing = Showing.UPLOAD,
    kept_until: float = 0,
) -> list[str]:
    """Attach an attempt's files to any message that has not been routed."""
    copies = []
    for file in kept["files"]:
        origin = file["origin"]
        if _is_staged(origin):
            origin = os.path.normpath(os.path.join(context.target_folder(claim.value), origin))
        copies.append(Copy(file["path"], origin, file["size"], file["modified"]))
    surplus = attachments.attach(message, claim.task_id, copies, kept["more"], showing, kept_until)
    return [os.path.dirname(copy.path) for copy in surplus]


def folders_of(kept: KeptFiles) -> list[str]:
    return [os.path.dirname(file["path"]) for file in kept["files"]]


def release(job_id: int, now: float) -> None:
    """Let the files go out that waited for their item to be published."""
    for message in messages.unrouted_of_job(job_id, MessageKind.FILES):
        if message.held_until > now:
            messages.hold(message, now)


def release_after_task(event: TaskEnded) -> None:
    """Withdraw a cancelled task's files. After any other ending, let the job's list go out when it may."""
    if event.task.status is TaskStatus.CANCELLED:
        attachments.withdraw_of_task(event.task.id, event.now)
        return
    release(event.job.id, event.now)
    for message in messages.unrouted_of_job(event.job.id, MessageKind.MORE_FILES):
        due_at = event.now
        if event.task.trigger is not Trigger.RUN:
            due_at = max(due_at, messages.last_hold_end(event.job.id, MessageKind.MORE_FILES) + SPAN)
        messages.hold(message, min(message.held_until, due_at))


def _is_staged(origin: str) -> bool:
    return bool(origin) and not os.path.isabs(origin)


def _has_sent_enough(task: Task, step: str, now: float) -> bool:
    """Tell whether the step has had its few messages. A task that someone started has its own few."""
    recent = attachments.last_sent_singly(task.job_id, step, SENT_SINGLY)
    since = now if task.trigger is Trigger.RUN else now - SPAN
    return sum(each.task_id == task.id or since < each.sent_at <= now for each in recent) >= SENT_SINGLY


def _open_list(task: Task, now: float) -> Message:
    """Return the job's list that has not gone out yet, or begin one."""
    if waiting := messages.unrouted_of_job(task.job_id, MessageKind.MORE_FILES):
        return waiting[0]
    message = messages.post(MoreFiles(), now, task.job_id, task.id)
    messages.hold(message, now + SPAN)
    return message
