"""`ack`, `snooze` and `mute`: answering an alert or a reminder."""

import re
from collections.abc import Sequence

from bot.alerts import answers
from bot.alerts.render import Renderer
from bot.commands.alerts import find_alert, may_see
from bot.commands.context import Context
from bot.commands.model import Outcome, Write
from bot.commands.parser import OFF_WORDS, Args, bare
from bot.commands.periods import length_of, read_end, split_joined
from bot.commands.registry import command
from bot.commands.selection import confirmation, select_jobs
from bot.reply import Reply, Section
from scheduler.lifecycle.one_offs import is_over
from scheduler.reasons import Refusal
from storage import jobs
from storage.messages import MessageKind
from storage.models import Job
from storage.outbox import deliveries, incidents, messages
from storage.outbox.models import TROUBLE, Incident, Message
from storage.queries import history

DAY = 86400
LONGEST_SNOOZE = 7 * DAY  # a retired job's row is kept for at least this long
_SNOOZABLE = (*TROUBLE, MessageKind.SERVICE, MessageKind.SAY)


@command("ack", writes=True, help="alert.help_ack")
def ack(ctx: Context, args: Args) -> Outcome:
    [word] = ctx.arguments(args, 1, 1)
    if ctx.means_all(word):
        with_incident = {incident.job_id for incident in incidents.all_open()}
        meant = history.jobs_by_id(
            [summary.id for summary in ctx.job_summaries() if summary.id in with_incident]
        )
        about_service = [each for each in messages.unacknowledged_service_alerts() if may_see(ctx, each)]
        if not meant and not about_service:
            raise Refusal("alert.nothing_to_ack", what=bare(word))
        return _ack_jobs(ctx, args, list(meant.values()), about_service)

    job = ctx.find_job(word)
    if not job:
        message = find_alert(ctx, word) or _message_of_task(ctx, word)
        if message and not (message.job_id and messages.is_current(message)):
            return _ack_message(ctx, message)  # so an old card does not end newer reminders
        if message and message.job_id:
            return _ack_jobs(ctx, args, [jobs.by_id(message.job_id)])
        job = jobs.by_id(ctx.task(word).job_id)
    can_retire = job.origin == "chat" and not job.is_removed and is_over(job, ctx.catalog, ctx.now)
    incident = Incident.fetch(job.id)
    has_incident = incident is not None and incident.opened_at is not None and not job.is_removed
    if has_incident or can_retire:
        return _ack_jobs(ctx, args, [job])
    raise Refusal("alert.nothing_to_ack", what=bare(word)[:100])


@command("snooze", writes=True, help="alert.help_snooze")
def snooze(ctx: Context, args: Args) -> Outcome:
    words = ctx.arguments(args, 1, None)
    if names_a_message(ctx, words[0]):
        message, period = _named_message(ctx, words[0]), words[1:]
    else:
        message, period = _latest_message(ctx), words
    if not period:
        raise ctx.usage()
    is_reminder = message.kind == MessageKind.SAY
    is_open = not message.acked_at and (message.kind == MessageKind.SERVICE or messages.is_current(message))
    if not is_reminder and not is_open:
        raise Refusal("alert.nothing_left_to_snooze", id=message.label)
    job = messages.job_of(message)
    tr = ctx.tr_for(job) if job else ctx.tr
    until = read_end(ctx, period, tr.tz)
    if until > ctx.now + LONGEST_SNOOZE:
        raise Refusal("alert.snooze_too_long", limit=LONGEST_SNOOZE)
    # A reminder that several chats got comes back only to the one that asks. An alert is everyone's.
    came_here = any(each.target == ctx.chat for each in deliveries.deliveries_of(message.id))
    chat = ctx.chat if is_reminder and came_here else None
    label = f"T{message.task_id}" if is_reminder else message.label
    title = Renderer(ctx.settings, ctx.catalog, ctx.tr).render(message).reply.title

    def change() -> None:
        answers.snooze(message, chat, until, ctx.now)
        ctx.record(job, args)

    text = tr("alert.snoozed", title=title, until=until, id=label)
    return Write(change, lambda _: ctx.reply(text, tone="good", data={"id": label, "until": tr.iso(until)}))


@command("mute", writes=True, help="alert.help_mute")
def mute(ctx: Context, args: Args) -> Outcome:
    def end_for(words: list[str], tz: str) -> float:
        if not words:
            raise ctx.usage()
        return 0 if "".join(map(bare, words)).casefold() in (*OFF_WORDS, "0") else read_end(ctx, words, tz)

    words = split_joined(ctx, ctx.arguments(args, 1, None))
    if len(words) < 2:
        raise ctx.usage()
    selection = select_jobs(ctx, words, lambda rest: end_for(rest, ctx.tr.tz)).with_all_as_a_group()
    if not selection.jobs:
        raise Refusal("job.no_match", pattern=selection.typed[0])
    zones = {job.id: ctx.tr_for(job).tz for job in selection.jobs}
    ends = {zone: end_for(selection.rest, zone) for zone in set(zones.values())}
    if question := confirmation(ctx, selection, args):
        return question

    def change() -> None:
        for job in selection.jobs:
            before = {"muted_until": ctx.unchanged(job).muted_until}
            end = ends[zones[job.id]]
            answers.mute(job, end, ctx.now, length_of(ctx, selection.rest, end))
            ctx.record(job, Args(selection.rest), before if selection.is_group else None)

    def reply(_: None) -> Reply:
        first = selection.jobs[0]
        tr, until = ctx.tr_for(first), first.muted_until
        data = [
            {"name": job.name, "muted_until": tr.in_zone(zones[job.id]).iso(job.muted_until or None)}
            for job in selection.jobs
        ]
        if not selection.is_group:
            text = tr("alert.muted" if until else "alert.unmuted", name=first.name, until=until)
            return ctx.reply(text, tone="good", data=data[0])
        code = "alert.muted_several" if until else "alert.unmuted_several"
        text = tr(code, jobs=selection.names, until=until, typed=",".join(selection.typed))
        return ctx.reply(text, Section(buttons=[ctx.button("undo")]), tone="good", data=data)

    return Write(change, reply)


def _ack_jobs(ctx: Context, args: Args, meant: list[Job], about_service: Sequence[Message] = ()) -> Outcome:
    listed = [job for job in meant if not job.is_removed]

    def change() -> None:
        for job in meant:
            answers.acknowledge_job(job, ctx.catalog, ctx.sender, ctx.now)
            ctx.record(job, args)
        for alert in about_service:
            answers.acknowledge_message(alert, ctx.sender, ctx.now)

    def reply(_: None) -> Reply:
        lines = []
        if meant:
            lines.append(ctx.tr("alert.acked", jobs=[job.name for job in meant]))
        if about_service:
            lines.append(ctx.tr("alert.acked_service", count=len(about_service)))
        if retired := [job.name for job in listed if job.is_removed]:
            lines.append(ctx.tr("alert.retired", jobs=retired))
        return ctx.reply(*lines, tone="good")

    return Write(change, reply)


def _ack_message(ctx: Context, message: Message) -> Outcome:
    is_reminder = message.kind == MessageKind.SAY
    text = ctx.tr("alert.reminder_done") if is_reminder else ctx.tr("alert.acked_over", id=message.label)
    return Write(
        lambda: answers.acknowledge_message(message, ctx.sender, ctx.now),
        lambda _: ctx.reply(text, tone="good"),
    )


def _message_of_task(ctx: Context, word: str) -> Message | None:
    """Return the task's newest alert or, if it has none, its reminder."""
    task = ctx.task(word)
    alert = next(iter(messages.alerts(1, task_id=task.id)), None)
    return alert or messages.newest([MessageKind.SAY], task_id=task.id)


def names_a_message(ctx: Context, word: str) -> bool:
    """Tell whether a word is an ID or a job's name. A bare number is the start of a duration."""
    return bool(re.fullmatch(r"#?[AaTt][0-9]{1,18}", bare(word)) or ctx.find_job(word, removed_too=True))


def _named_message(ctx: Context, word: str) -> Message:
    if job := ctx.find_job(word, removed_too=True):
        message = messages.newest(_SNOOZABLE, job_id=job.id)
    else:
        message = find_alert(ctx, word) or messages.newest(_SNOOZABLE, task_id=ctx.task(word).id)
    if not message:
        raise Refusal("alert.nothing_to_snooze")
    return message


def _latest_message(ctx: Context) -> Message:
    """Return the reminder or alert that this chat got last, within a day. The terminal gets them all."""
    if ctx.chat and not ctx.at_the_machine:
        message = deliveries.latest_in_chat(ctx.chat, _SNOOZABLE, since=ctx.now - DAY)
    else:
        message = messages.newest(_SNOOZABLE)
    if not message or not may_see(ctx, message):
        raise Refusal("alert.nothing_to_snooze")
    return message
