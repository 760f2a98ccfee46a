"""Puts the questions of `ask` steps into the outbox, in few messages, since chats have quotas.

A job has at most one message that is still held, and new questions join it. It goes out when no more have
come for a moment, or when their task has nothing else to do. Each earlier message that is still unanswered
makes the next one wait longer. `bot/alerts/questions.py` adds the reminders.
"""

from storage import approvals
from storage.messages import MessageKind, Questions
from storage.models import Task
from storage.outbox import Message, deliveries, messages
from storage.outbox.models import QUESTIONS
from storage.states import Trigger

GATHER_SPAN, LONGEST_GATHERING = 10, 120
WAITS = (0, 60, 600, 3600, 4 * 3600)  # of a message, by the number of earlier ones that are unanswered
PROMPT_MESSAGES = 3  # after so many unanswered ones, a task of one item no longer hurries the next


def message_for(task: Task, now: float, wait: float) -> Message:
    """Return the message that a new question joins. `wait` is the time that people have for answering it."""
    if held := _held(task.job_id):
        due_at = max(held.held_until, min(now + GATHER_SPAN, held.created_at + LONGEST_GATHERING))
    else:
        held = messages.post(Questions(), now, task.job_id, task.id)
        unanswered = min(_count_unanswered(task.job_id, held), len(WAITS) - 1)
        due_at = now + max(GATHER_SPAN, WAITS[unanswered])
    messages.hold(held, min(due_at, now + wait / 4))
    return held


def release_for_idle(task: Task, now: float) -> None:
    """Let the job's held message go out, because this task now waits only for people."""
    held = _held(task.job_id)
    if not held or held.held_until <= now or not approvals.task_waits_in_message(task.id, held.id):
        return
    if (
        task.total > 1
        or task.trigger is Trigger.RUN
        or _count_unanswered(task.job_id, held) < PROMPT_MESSAGES
    ):
        messages.hold(held, now)


def drop_finished_messages(job_id: int, now: float) -> None:
    """After questions were closed, drop the unsent messages that have nothing left to ask."""
    still_asking = approvals.waiting_message_ids(job_id, 2)
    for message in messages.unsent_of_job(job_id, QUESTIONS):
        is_needed = bool(still_asking)
        if message.kind == MessageKind.QUESTIONS:
            is_needed = approvals.any_waits_in_message(job_id, message.id)
        if not is_needed:
            deliveries.drop_message(message, now)
    held = _held(job_id)
    if held and still_asking == {held.id}:  # people have caught up, so there is no reason to spare them
        messages.hold(held, min(held.held_until, now + GATHER_SPAN))


def _held(job_id: int) -> Message | None:
    return next(iter(messages.unrouted_of_job(job_id, MessageKind.QUESTIONS)), None)


def _count_unanswered(job_id: int, held: Message) -> int:
    """Count the job's other messages that still ask, as far as their number makes a difference."""
    return len(approvals.waiting_message_ids(job_id, len(WAITS)) - {held.id})
