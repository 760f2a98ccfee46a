"""Routes and words the messages that ask for approval, and plans their reminders.

A reminder is a message that is held until its time. Answering the job's last question drops it.
"""

from bot.alerts import escalation, timing
from bot.locales import Translator
from bot.rendering.approvals import question_sections
from bot.reply import Mention, Reply, Section
from bot.settings import Settings
from storage import approvals, people
from storage.approvals import Approval
from storage.messages import MessageKind, QuestionsReminder
from storage.models import Job
from storage.outbox import deliveries, messages
from storage.outbox.models import Message

HOUR = 3600
REMINDER_GAP = 4 * HOUR  # before the second reminder. Each later gap is four times the one before
MUTE_CHECK = 60  # a mute may be ended at any time


def put_off(message: Message, job: Job, settings: Settings, now: float) -> bool:
    """Hold questions back while their job is muted, and a reminder in the quiet hours too."""
    until = min(job.muted_until, now + MUTE_CHECK)
    if message.kind == MessageKind.QUESTIONS_REMINDER:
        until = max(until, timing.quiet_until(settings, now))
    if until > now:
        messages.hold(message, until)
    return until > now


def plan_reminder(message: Message, job: Job, settings: Settings, now: float) -> None:
    """Plan the reminder that follows a message that goes out now. A job has one planned at most."""
    waiting = _questions_of(message)
    if not waiting:
        return
    body, seen_at = message.body, timing.quiet_until(settings, now)
    if isinstance(body, QuestionsReminder):
        number, due_at = body.number + 1, seen_at + REMINDER_GAP * 4 ** (body.number - 1)
    elif planned := messages.unrouted_of_job(job.id, MessageKind.QUESTIONS_REMINDER):
        # This message has drawn attention to the job, so the early reminder is not made again.
        number, due_at = 2, seen_at + REMINDER_GAP
        if planned[0].held_until <= due_at:
            return
        deliveries.drop_message(planned[0], now)
    else:
        half_the_time = max(min(each.expires_at for each in waiting) - seen_at, 0) / 2
        number, due_at = 1, seen_at + min(escalation.first_reminder(settings) or REMINDER_GAP, half_the_time)
    messages.hold(messages.post(QuestionsReminder(number), now, job.id, waiting[0].task_id), due_at)


def word(message: Message, job: Job, tr: Translator, *, minimal: bool) -> Reply:
    """Word those of a message's questions that still wait. `minimal` leaves out their texts."""
    waiting = _questions_of(message)
    if not waiting:
        return Reply(tr("approval.settled", job=job.name), lang=tr.lang)
    labels = list(dict.fromkeys(f"T{each.task_id}" for each in waiting))
    what = f"{job.name} {labels[0]}" if len(labels) == 1 else job.name
    code = "approval.asks" if message.kind == MessageKind.QUESTIONS else "approval.still_asks"
    sections = [Section(tr("approval.see_list"))] if minimal else question_sections(waiting, tr)
    sections.append(Section(tr("approval.until", at=min(each.expires_at for each in waiting))))
    who = list(dict.fromkeys(person for each in waiting for person in each.who))
    names = people.names(who)
    mentions = [Mention(person, names.get(person, "")) for person in who]
    return Reply(tr(code, what=what, count=len(waiting)), sections, "warn", lang=tr.lang, mentions=mentions)


def _questions_of(message: Message) -> list[Approval]:
    """Return a message's waiting questions. A reminder has all those of its job."""
    waiting = approvals.waiting_of_job(message.job_id or 0)
    if message.kind == MessageKind.QUESTIONS:
        return [each for each in waiting if each.message_id == message.id]
    return waiting
