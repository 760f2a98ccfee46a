"""Finds where a command that could run is likely not what its sender meant.

Each function gives the reading to use in its place, or None to leave the command as it is.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot import sentences
from bot.channels.base import Incoming, Quote
from bot.commands import Context
from bot.commands.silencing import names_a_message
from bot.commands.undo import UNDO_LIFE
from bot.conversation import cards, scenes, wording
from bot.conversation.model import PendingQuestion, PlannedCommand
from bot.sentences import Cause, Outcome, ProposedCommand, Reading, Scene, Slot
from bot.verb_names import verb_name
from storage import jobs, people
from storage.models import Job

_CRON_END = re.compile(r"[0-9*] \S+ \S+ [?？]$")
_HAVE_AN_OPPOSITE = ("add", "pause", "resume", "mute")


def about_typed_commands(
    ctx: Context, incoming: Incoming, commands: Sequence[PlannedCommand], asked: PendingQuestion | None
) -> Reading | None:
    """Ask first where exact commands may be a question, a reminder's text, or a pause."""
    changes = [each for each in commands if each.call.request.writes and not each.call.request.args.confirmed]
    if incoming.exact or ctx.role == "anyone" or not changes:
        return None
    plain = [planned for planned in changes if not planned.call.request.args.pairs]
    if plain and any(map(_is_a_question, incoming.text.splitlines())):
        cause = Cause.WONDERING
    elif asked and asked.takes_any_text and any(planned.understood.verb != "add" for planned in plain):
        cause = Cause.TWO_READINGS
    elif any(_ends_a_task_by_its_job(ctx, planned) for planned in changes):
        cause = None
    else:
        return None
    proposed = []
    for planned in commands:
        typed = planned.understood
        text = typed.command.rstrip("?？ ") if _is_a_question(typed.command) else typed.command
        proposed.append(ProposedCommand(typed.verb, typed.job, text))
    return Reading(Outcome.CONFIRM, ctx.tr.lang, tuple(proposed), cause)


def about_the_quoted_message(ctx: Context, quote: Quote | None, planned: PlannedCommand) -> Reading | None:
    """Aim `snooze 1h` or `undo` at the message that it replies to. Alone, they mean the latest one."""
    verb, args = planned.understood.verb, planned.call.request.args
    if not quote or args.pairs:
        return None
    lang = ctx.tr.lang
    if verb == "undo" and not args.words and (job := _job_of(ctx, quote, scenes.scene_for(ctx, quote))):
        return Reading(Outcome.ACT, lang, (ProposedCommand.of(verb, lang, job.name, job.name),))
    if verb == "snooze" and args.words and not names_a_message(ctx, args.words[0]):
        scene = scenes.scene_for(ctx, quote)
        if target := scene.alert or scene.task:
            aimed = ProposedCommand.of(verb, lang, scene.job, target, args.as_typed())
            return Reading(Outcome.ACT, lang, (aimed,))
        latest = ProposedCommand(verb, None, planned.understood.command)
        return Reading(Outcome.CONFIRM, lang, (latest,), Cause.TWO_READINGS)
    return None


def about_undo_that(ctx: Context, quote: Quote | None, scene: Scene, reading: Reading) -> Reading | None:
    """Aim "undo that" at the quoted job, or at the last change even where `undo` would pass over it."""
    if [command.text for command in reading.commands] != [verb_name("undo", ctx.tr.lang)]:
        return None
    job = _job_of(ctx, quote, scene) if quote else None
    last = people.last_change(ctx.chat, ctx.now - UNDO_LIFE, job.id if job else None)
    if job:
        named = ProposedCommand.of("undo", ctx.tr.lang, job.name, job.name)
        reading = replace(reading, commands=(named,))
    if not last or last.before is not None or last.verb == "undo":
        return reading
    changed = jobs.by_id(last.job_id) if last.job_id else None
    if changed and ctx.sees(changed) and not changed.is_removed and last.verb in _HAVE_AN_OPPOSITE:
        verb, *arguments = wording.REVERSE_COMMANDS[last.verb].format(job=changed.name).split()
        opposite = ProposedCommand.of(verb, ctx.tr.lang, changed.name, *arguments)
        reading = replace(reading, commands=(opposite,))
    return replace(reading, outcome=Outcome.CONFIRM, cause=Cause.TWO_READINGS)


def about_a_yes_or_no(ctx: Context, scene: Scene, reading: Reading) -> Reading | None:
    """Take 可以 or "no" as meant for the questions of `ask` steps, while some of this chat's wait.

    Such words are too common to decide anything. As a reply to a card they propose the answer, and alone
    they list what waits.
    """
    card = scene.card
    if reading.outcome not in (Outcome.YES, Outcome.NO) or not card:
        return None
    if not any(map(cards.is_asking, card.numbers)):
        return None
    lang = ctx.tr.lang
    if not card.is_quoted:
        return Reading(Outcome.ACT, lang, (ProposedCommand.of("approve", lang),))
    verb = "approve" if reading.outcome is Outcome.YES else "reject"
    return Reading(Outcome.CONFIRM, lang, card.commands(verb, lang), Cause.TWO_READINGS)


def about_a_reminders_text(
    question: sentences.MissingDetail, completed: Reading, alone: Reading
) -> Reading | None:
    """Tell a new request from the text that was asked for. `alone` is the message read by itself.

    A new reminder is taken as that. 把备份停一下 may be either, so the reminder is asked about first.
    """
    if question.slot is not Slot.TEXT:
        return completed
    if alone.reminds_sender or (alone.question and alone.question.slot is Slot.TEXT):
        return None
    is_about_a_job = alone.outcome in (Outcome.ACT, Outcome.CONFIRM) and alone.commands[0].job
    if is_about_a_job and completed.outcome is Outcome.ACT:
        return replace(completed, outcome=Outcome.CONFIRM, cause=Cause.TWO_READINGS)
    return completed


def _job_of(ctx: Context, quote: Quote, scene: Scene) -> Job | None:
    """Return the job that a quoted message is about. "Removed backup" is about one that the scene lacks."""
    title = quote.text.strip().partition("\n")[0][:200]
    name = scene.job or title.strip("*` ").rpartition(" ")[2].strip("`")
    return ctx.find_job(name, removed_too=True) if name and name.isprintable() else None


def _is_a_question(line: str) -> bool:
    """Tell 删除备份？ from a value that ends in a question mark, and from cron's `?` field."""
    line = line.rstrip()
    return line.endswith(("?", "？")) and "=" not in line and not _CRON_END.search(line[-20:])


def _ends_a_task_by_its_job(ctx: Context, planned: PlannedCommand) -> bool:
    """Tell whether this is `stop backup` or 取消备份, which may as well mean a pause."""
    verb, words = planned.understood.verb, planned.call.request.args.words
    return verb in ("cancel", "ignore") and bool(words) and ctx.find_job(words[0]) is not None
