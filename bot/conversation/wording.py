"""Words what the conversation adds to the verbs' own replies."""

from collections.abc import Sequence
from dataclasses import replace

from bot import sentences
from bot.channels.base import Incoming
from bot.commands import Context, NeedsConfirmation, Refused, refused
from bot.conversation.model import QUESTION_LIFE, PendingQuestion, PlannedCommand
from bot.conversation.scenes import visible_schedule
from bot.locales import Translator
from bot.rendering.buttons import button
from bot.reply import Button, Reply, Section, cut
from bot.sentences import Cause, Outcome, Reading, Slot
from bot.verb_names import verb_name
from scheduler.reasons import make_reason

_LONGEST_COMMAND = 600  # bytes of a command that a reply repeats
_MOST_CHOICES = 5
_WHY_IT_ASKS = {
    Cause.LEFT_OVER: "sentence.left_over",
    Cause.TWO_READINGS: "sentence.two_readings",
    Cause.WONDERING: "sentence.question_mark",
}
_WHY_UNREAD: dict[Cause | None, str] = {
    Cause.UNSUPPORTED: "sentence.unsupported",
    Cause.NOT_NEXT: "sentence.not_next",
}
_WHY_NOTHING = {
    Cause.NEGATED: "sentence.negated",
    Cause.WONDERING: "sentence.wondering",
    Cause.STATEMENT: "sentence.statement",
}
_WHAT_TIME = {"add": "sentence.what_time", "edit": "sentence.what_schedule", "backfill": "timing.which_days"}

# By verb, the command that takes its change back.
REVERSE_COMMANDS = {
    "add": "remove {job}",
    "backfill": "backfill {job} {stop}",
    "edit": "undo {job}",
    "mute": "mute {job} off",
    "pause": "resume {job}",
    "remove": "undo {job}",
    "rename": "undo {job}",
    "resume": "pause {job}",
    "run": "cancel {task}",
    "retry": "cancel {task}",
    "skip": "skip {job} 0",
    "try": "cancel {task}",
}


def plain(tr: Translator, code: str, *sections: Section, **data: object) -> Reply:
    """Return a reply whose title is one text."""
    text = tr(code, **data)
    return Reply(text, sections, data={"text": text}, lang=tr.lang)


def welcome(tr: Translator, *, stranger: str | None = None) -> Reply:
    """Return the first words for a chat. A person who has no rights is told how to get them."""
    if stranger:
        return plain(tr, "sentence.hello", Section(tr("help.for_strangers", sender=stranger)))
    buttons = [button(tr, "list"), button(tr, "help")]
    return plain(tr, "sentence.hello", Section(tr("sentence.examples")), Section(buttons=buttons))


def unread(tr: Translator, reading: Reading, refusal: Reply | None) -> Reply:
    """Say that a message was not understood, or give its refusal, and offer the likeliest commands."""
    changes_nothing = reading.outcome in (Outcome.UNREAD, Outcome.NOTHING)
    likeliest = reading.commands if changes_nothing else ()  # any others are what has just been refused
    buttons = [Button(each.text[:1].upper() + each.text[1:], each.text) for each in likeliest]
    offer = Section(buttons=buttons or [button(tr, verb) for verb in ("list", "status", "help")])
    if refusal:
        return replace(refusal, sections=[*(each for each in refusal.sections if each.text), offer])
    code = _WHY_UNREAD.get(reading.cause, "sentence.unread")
    return refused(tr, make_reason(code), offer)


def as_a_refusal(question: Reply, refusal: Refused) -> Refused:
    """Return a question about a mistyped command as its refusal. One that lacks a word keeps its usage."""
    usage = refusal.sections if refusal.code == "command.usage" else ()
    return replace(refusal, title=question.title, sections=[*question.sections, *usage], tone=question.tone)


def nothing_done(tr: Translator, cause: Cause) -> Reply:
    """Say why a sentence that holds a verb has changed nothing."""
    return plain(tr, _WHY_NOTHING[cause])


def confirmation(
    ctx: Context,
    incoming: Incoming,
    question: PendingQuestion,
    commands: Sequence[PlannedCommand],
    cause: Cause | None,
) -> Reply:
    """Ask whether to run these commands, with what each would do."""
    tr, job = ctx.tr, commands[0].understood.job
    title = tr("sentence.did_you_mean", name=job) if cause is Cause.NEAR and job else tr("sentence.shall_i")
    sections = [Section(_what_it_does(ctx, incoming, planned)) for planned in commands]
    if cause in _WHY_IT_ASKS:
        sections.append(Section(tr(_WHY_IT_ASKS[cause])))
    is_dangerous = any(button(tr, planned.understood.verb).danger for planned in commands)
    return Reply(title, [*sections, *yes_or_no(tr, question, danger=is_dangerous)], "warn", lang=tr.lang)


def yes_or_no(tr: Translator, question: PendingQuestion, *, danger: bool = False) -> list[Section]:
    """Return the end of a confirmation: how to answer it, and its two buttons."""
    yes = Button(tr("command.yes"), f"answer {question.id} yes", danger)
    no = Button(tr("sentence.no"), f"answer {question.id} no")
    return [Section(tr("sentence.how_to_confirm", life=QUESTION_LIFE), [yes, no])]


def ask_for(
    ctx: Context, question: PendingQuestion, missing: sentences.MissingDetail, reading: Reading
) -> Reply:
    """Ask for the one thing that a sentence lacks. Where few jobs fit, each gets a button."""
    tr = ctx.tr
    sections = [Section(tr.of(reading.reason))] if reading.reason else []
    if missing.slot is Slot.JOB:
        code = "sentence.which_job"
        choices = list(missing.choices) or [each.name for each in ctx.job_summaries()]
        if missing.choices or 0 < len(choices) <= _MOST_CHOICES:
            shown = choices[:_MOST_CHOICES]
            buttons = [Button(name, f"answer {question.id} {name}") for name in shown]
            sections.append(Section(tr("common.text", text=shown), buttons))
        else:
            sections.append(Section(buttons=[button(tr, "list")]))
    elif missing.slot is Slot.TEXT:
        code = "sentence.what_text"
    else:
        code = _WHAT_TIME.get(missing.verb, "sentence.how_long")
    return plain(tr, code, *sections, verb=verb_name(missing.verb, tr.lang), name=missing.job)


def with_short_form(reply: Reply, incoming: Incoming, planned: PlannedCommand) -> Reply:
    """Add the exact command that a sentence came to and, after a change, the one that takes it back."""
    tr = planned.call.tr
    lines = [tr("sentence.short_form", command=_shown(incoming, planned))]
    buttons = []
    if reverse := _reverse_of(planned, reply):
        if reverse.command not in reply.text:
            lines.append(tr("sentence.way_back", command=reverse.command))
        if not any(each.command == reverse.command for section in reply.sections for each in section.buttons):
            buttons.append(reverse)
    return replace(reply, sections=[*reply.sections, Section("\n".join(lines), buttons)])


def not_this_question(tr: Translator, question: PendingQuestion) -> Reply:
    """Say that a yes replied to another message, and offer the open question's buttons again."""
    commands = Section(tr("common.text", text=[cut(each, _LONGEST_COMMAND) for each in question.commands]))
    return plain(tr, "sentence.other_message", commands, *yes_or_no(tr, question))


def would_run(incoming: Incoming, planned: PlannedCommand) -> Reply:
    """Say what a dry run has left undone."""
    return plain(planned.call.tr, "sentence.would_run", command=_shown(incoming, planned))


def _shown(incoming: Incoming, planned: PlannedCommand) -> str:
    named = replace(incoming, mentions=planned.call.caller.mentions)
    return cut(named.with_names(planned.understood.command, planned.call.tr.lang), _LONGEST_COMMAND)


def _what_it_does(ctx: Context, incoming: Incoming, planned: PlannedCommand) -> str:
    """Return a command, what its verb does, and the jobs or the run that it would touch."""
    tr, request, job = ctx.tr, planned.call.request, planned.understood.job
    assert request.command
    lines = [tr("common.text", text=_shown(incoming, planned)), tr(request.command.help).splitlines()[1]]
    if request.command.verb == "allow" and {"admin", "管理员"} & set(request.args.words):
        lines[1] = tr("sentence.makes_an_admin")
    if isinstance(planned.checked, NeedsConfirmation):
        names = planned.checked.data["jobs"]
        lines.append(tr("sentence.these_jobs", count=len(names), jobs=planned.checked.sections[0].text))
    elif request.args.words[:1] == ["all"]:
        lines.append(tr("sentence.all_jobs", count=len(ctx.job_summaries())))
    elif planned.task and job:
        lines.append(tr("sentence.task_of", task=planned.task, name=job))
    elif request.command.verb == "skip" and job:
        schedule = visible_schedule(ctx, job)
        if schedule and (due := schedule.next(ctx.now)):
            lines.append(tr.in_zone(schedule.tz)("sentence.skips_from", at=due))
    return "\n".join(lines)


def _reverse_of(planned: PlannedCommand, reply: Reply) -> Button | None:
    """Return the button that takes back what a command has just changed, if there is one."""
    template = REVERSE_COMMANDS.get(planned.understood.verb)
    words = planned.call.request.args.words
    if not template or reply.refused or words[-1:] == ["off"]:
        return None
    job = planned.understood.job
    if isinstance(reply.data, list) and job != "all":  # one `undo` covers several jobs
        template = "undo"
    if planned.understood.verb == "rename":
        job = reply.data["name"]
    task = reply.data.get("id") if isinstance(reply.data, dict) else None
    verb, *arguments = template.format(job=job, task=task, stop=planned.call.tr("timing.stop_word")).split()
    return button(planned.call.tr, verb, *arguments)
