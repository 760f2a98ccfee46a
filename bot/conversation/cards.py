"""Finds the questions that a reply answers: those on the card that it quotes, and none that came later."""

import re
from itertools import groupby

from bot.channels.base import Quote
from bot.commands import Context
from bot.rendering.approvals import number_ranges
from bot.sentences import ApprovalCard
from storage import approvals
from storage.approvals import Approval
from storage.messages import MessageKind
from storage.outbox import deliveries, messages
from storage.outbox.models import QUESTIONS, Message
from storage.states import ApprovalState


def card_for(ctx: Context, quote: Quote | None) -> ApprovalCard | None:
    """Return the questions of the quoted message or, with no quote, of this chat's last one that asked."""
    if not quote:
        last = deliveries.latest_in_chat(ctx.chat, QUESTIONS) if ctx.chat else None
        asked = _asked_in(ctx, last) if last else []
    elif posted := posted_as(ctx, quote):
        asked = _asked_in(ctx, posted[0])
    else:
        asked = _named_in(ctx, quote.text)
    if not asked:
        return None
    # If none waits, the command that names them all will say who has answered.
    meant = [each for each in asked if each.state is ApprovalState.WAITING] or asked
    meant.sort(key=lambda each: (each.task_id, each.number))
    by_task = groupby(meant, lambda each: each.task_id)
    numbers = {f"T{task_id}": " ".join(number_ranges(list(group))) for task_id, group in by_task}
    return ApprovalCard(numbers, is_quoted=quote is not None, count=len(asked))


def posted_as(ctx: Context, quote: Quote) -> list[Message]:
    """Return the alerts, reminders or questions that a quoted message carried."""
    if quote.receipt and ctx.chat:
        return deliveries.messages_by_receipt(ctx.chat, quote.receipt)
    return []


def is_asking(label: str) -> bool:
    """Tell whether the task with this ID, such as `T42`, has a question that waits."""
    return bool(approvals.waiting(int(label.removeprefix("T")), limit=1))


def _asked_in(ctx: Context, message: Message) -> list[Approval]:
    job = messages.job_of(message)
    if not job or not ctx.sees(job):
        return []
    if message.kind == MessageKind.UNUSUAL and message.task_id:
        held = approvals.holds_of_task(message.task_id)
        return [each for each in held if each.number == message.data.get("question")]
    if message.kind not in QUESTIONS:
        return []
    if message.kind == MessageKind.QUESTIONS:
        return approvals.of_message(job.id, message.id)
    return [each for each in approvals.waiting_of_job(job.id) if each.asked_at <= message.held_until]


def _named_in(ctx: Context, text: str) -> list[Approval]:
    """Return the questions that a quoted text lists under its task's ID, as WeCom gives only the text."""
    title, _, rest = text.strip()[:5000].partition("\n")
    labels = set(re.findall(r"\bT([0-9]{1,18})\b", title, flags=re.ASCII))
    numbers = {int(number) for number in re.findall(r"(?m)^`?#([0-9]{1,9})\b", rest)}
    asked = approvals.of_task(int(labels.pop())) if len(labels) == 1 and numbers else []
    seen = {job.id for job in ctx.job_summaries()} if asked else set()
    return [each for each in asked if each.number in numbers and each.job_id in seen]
