"""Gathers what a sentence may refer to: the jobs that its sender can see, and what "it" means."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from bot.channels.base import Quote
from bot.commands import Context
from bot.commands.alerts import may_see
from bot.conversation.cards import card_for, posted_as
from bot.conversation.model import letters_of, place_of
from bot.sentences import JobNames, Scene, jobs_named_in
from scheduler.definitions import schedule_of
from scheduler.reasons import Refusal
from scheduler.schedules import Schedule
from storage import conversations, jobs
from storage.messages import MessageKind
from storage.outbox import deliveries, messages
from storage.outbox.models import TROUBLE, Message

_REMINDERS_COMPARED = 50  # with the text of a quote
SUBJECT_LIFE = 86400  # seconds for which "it" may mean an alert or a job
_SPOKEN_OF = (*TROUBLE, MessageKind.RECOVERED, MessageKind.SERVICE, MessageKind.SAY, MessageKind.UNUSUAL)


@dataclass(frozen=True)
class _Subject:
    """What "it" means."""

    job: str | None = None
    task: str | None = None
    alert: str | None = None  # an alert's ID, or a reminder's task, while it can be acknowledged


def scene_for(ctx: Context, quote: Quote | None) -> Scene:
    """Return the scene of a message. It holds nothing that the caller may not see."""
    scene = Scene(
        _index(tuple(each.name for each in ctx.job_summaries())),
        ctx.now,
        ctx.catalog.tz,
        ctx.catalog.calendar,
        skills=[skill.name for skill in ctx.catalog.skills.values() if ctx.sees_all or not skill.admin_only],
        schedule_of=partial(visible_schedule, ctx),
        card=card_for(ctx, quote),
        is_taken=lambda name: jobs.by_address(name) is not None,
    )
    subject = _quoted(ctx, quote, scene) if quote else _latest(ctx)
    return replace(scene, job=subject.job, task=subject.task, alert=subject.alert)


def visible_schedule(ctx: Context, name: str) -> Schedule | None:
    """Return a job's schedule, or None if the caller cannot see the job or its schedule cannot be read."""
    job = ctx.find_job(name)
    with suppress(Refusal):
        return schedule_of(job, ctx.catalog) if job else None
    return None


@lru_cache(maxsize=16)
def _index(names: tuple[str, ...]) -> JobNames:
    return JobNames(names)


def _quoted(ctx: Context, quote: Quote, scene: Scene) -> _Subject:
    """Return what a quoted message is about. If that is unclear it is nothing, and never the latest alert."""
    if posted := posted_as(ctx, quote):
        return _of_message(ctx, posted[0]) if len(posted) == 1 else _Subject()
    task_id = deliveries.task_by_receipt(ctx.chat, quote.receipt) if ctx.chat and quote.receipt else None
    if task_id:
        return _of_task(ctx, f"T{task_id}")

    # Only the title counts, since the rest may be a step's output.
    title = quote.text.strip().partition("\n")[0][:200]
    if reminder := _reminder_titled(ctx, title):
        return _of_message(ctx, reminder)
    labels = set(re.findall(r"\bT[0-9]{1,18}\b", title, flags=re.ASCII))
    if len(labels) == 1:
        return _of_task(ctx, labels.pop())
    names = jobs_named_in(title, scene)
    job = ctx.find_job(names[0]) if len(names) == 1 else None
    if not job:
        return _Subject()
    newest = messages.newest(_SPOKEN_OF, job_id=job.id)
    return _Subject(job.name, alert=_of_message(ctx, newest).alert if newest else None)


def _reminder_titled(ctx: Context, title: str) -> Message | None:
    """Find a quoted reminder by its first line, since WeCom gives only the text of a quote."""
    wanted = letters_of(title)
    if not ctx.chat or not wanted:
        return None
    since = ctx.now - SUBJECT_LIFE
    for message in deliveries.newest_in_chat(ctx.chat, [MessageKind.SAY], since, most=_REMINDERS_COMPARED):
        if letters_of(message.data["text"].strip().partition("\n")[0][:200]) == wanted:
            return message
    return None


def _latest(ctx: Context) -> _Subject:
    """Return the job, task and alert that "it" would mean in this chat.

    They come from the chat's last alert or from the last job that it spoke of, whichever is later.
    """
    since = ctx.now - SUBJECT_LIFE
    message = (
        deliveries.latest_in_chat(ctx.chat, _SPOKEN_OF, since) if ctx.chat else messages.newest(_SPOKEN_OF)
    )
    if message and not ctx.chat and message.created_at < since:
        message = None
    alerted = _of_message(ctx, message) if message else _Subject()

    chat = conversations.known_chat(place_of(ctx.caller))
    if not chat or not chat.job or chat.at < since or (message and message.created_at > chat.at):
        return alerted
    job = jobs.by_address(chat.job)  # which also finds it after a `rename`
    if not job or not ctx.sees(job):
        return _Subject(alert=alerted.alert)
    task = chat.task or (alerted.task if alerted.job == job.name else None)
    return _Subject(job.name, task, alerted.alert)


def _of_message(ctx: Context, message: Message) -> _Subject:
    if not may_see(ctx, message):
        return _Subject()
    job = messages.job_of(message)
    task = f"T{message.task_id}" if message.task_id else None
    alert = None
    if message.kind == MessageKind.SAY:
        alert = task
    elif message.kind in (MessageKind.SERVICE, MessageKind.UNUSUAL) or messages.is_current(message):
        alert = message.label
    return _Subject(
        job.name if job and not job.is_removed else None, task, None if message.acked_at else alert
    )


def _of_task(ctx: Context, label: str) -> _Subject:
    try:
        task = ctx.task(label)
    except Refusal:
        return _Subject()
    job, newest = jobs.by_id(task.job_id), messages.newest(_SPOKEN_OF, task_id=task.id)
    alert = _of_message(ctx, newest).alert if newest else None
    return _Subject(None if job.is_removed else job.name, task.label, alert)
