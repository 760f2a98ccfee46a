"""Makes the commands of a plan, and finds the job and the task that each is about."""

import re
from contextlib import suppress
from dataclasses import replace

from bot.commands import Call, Context, parser
from bot.commands.alerts import find_alert
from bot.commands.registry import Request, find
from bot.conversation.model import PlannedCommand, UnderstoodCommand
from scheduler.reasons import Refusal
from storage import jobs
from storage.outbox import messages
from storage.queries import history

_NAME_A_NEW_JOB = ("add", "watch")
_NAME_NO_JOB = ("help", "skills", "list", "pair", "allow", "deny")
_TAKE_SEVERAL_JOBS = ("pause", "resume", "mute", "skip", "edit", "ack")
_TAKE_A_TASK = ("cancel", "retry", "ignore")


def from_call(ctx: Context, call: Call) -> PlannedCommand:
    """Plan a call whose verb is known. A job that the caller cannot see is not named."""
    request = call.request
    assert request.command
    text = f"{request.command.name(call.tr.lang)} {request.args.as_typed()}".rstrip()
    job, task = _subject(ctx, request)
    return PlannedCommand(call, UnderstoodCommand(request.command.verb, job, text), task)


def from_text(ctx: Context, template: Call, text: str) -> PlannedCommand:
    """Plan one command that a sentence gave, as a copy of the call `template`.

    `cancel NAME` becomes `cancel T42`, so that a yes stops the task that was asked about and no later one.
    """
    request = find(parser.from_text(text))
    assert request.command
    words = request.args.words
    if request.command.verb == "cancel" and words and (job := ctx.find_job(words[0])):
        task = history.current_tasks([job.id]).get(job.id)
        if task and not task.has_ended:
            request = replace(request, args=replace(request.args, words=[task.label]))
    return from_call(ctx, replace(template, request=request))


def checked(planned: PlannedCommand) -> PlannedCommand:
    """Return the command with the outcome of its checks, which change nothing."""
    return replace(planned, checked=planned.call.check())


def _names_several(ctx: Context, verb: str, words: list[str]) -> bool:
    if verb not in _TAKE_SEVERAL_JOBS or len(words) < 2:
        return False
    return words[1].isprintable() and ctx.find_job(words[1]) is not None


def _subject(ctx: Context, request: Request) -> tuple[str | None, str | None]:
    """Return the name of the job that a command is about, and the task's ID if it names one."""
    verb, words = request.command.verb if request.command else "", request.args.words
    if not words or verb in _NAME_NO_JOB or _names_several(ctx, verb, words):
        return None, None
    word = parser.bare(words[0])
    if verb in _NAME_A_NEW_JOB:
        return word, None
    if not word.isprintable():
        return None, None
    if job := ctx.find_job(words[0], removed_too=True):
        return job.name, None
    if verb in _TAKE_SEVERAL_JOBS and ctx.means_all(word):
        return "all", None
    if verb in _TAKE_SEVERAL_JOBS and "*" in word:
        return word, None
    with suppress(Refusal):
        if (alert := find_alert(ctx, word)) and (job := messages.job_of(alert)):
            return job.name, f"T{alert.task_id}" if alert.task_id else None
    if re.fullmatch(r"#?[Tt][0-9]+", word) or (verb in (*_TAKE_A_TASK, "task", "logs") and word.isdecimal()):
        with suppress(Refusal):
            task = ctx.task(word)
            return jobs.by_id(task.job_id).name, task.label
    return None, None
