"""What the dashboard's buttons and forms send. Each is carried out as a command, as in a chat."""

import asyncio
import re
from typing import Any
from urllib.parse import quote

from aiohttp import web

from bot import commands, conversation
from bot.channels.base import Incoming
from bot.commands.parser import Args, from_text
from bot.commands.registry import find
from bot.reply import Reply
from bot.verb_names import verb_name
from bot.web.base import RUNTIME, job_named
from bot.web.dashboard import visitors
from bot.web.dashboard.submitted_job import SubmittedJob
from bot.web.dashboard.templating import render_page, translator_of
from bot.web.dashboard.visitors import Visitor
from scheduler.reasons import Refusal, make_reason

_SHOW_THE_JOB = ("add", "watch", "edit", "show")  # after these, a sentence's reply links to the job's page
_SHOWS_A_TASK = re.compile(rf"(?:task|{verb_name('task', 'zh')}) (?P<task>T\d+)")


async def do(request: web.Request) -> web.Response:
    """Run a button's command. A form adds its fields: `word.…` as words, and `pair.KEY` as `KEY=value`."""
    visitor, form = await visitors.checked_form(request)
    command = form.get("command", "")
    if command.startswith("answer "):  # a button of a question that a sentence led to
        return await _converse(request, visitor, command, exact=True)
    typed = [
        from_text(command),
        *(from_text(text) for name, text in form.items() if name.startswith("word.")),
    ]
    words = [word for args in typed for word in (*args.words, *(f"@{each}" for each in args.mentions))]
    pairs = {key: value for args in typed for key, value in args.pairs.items()}
    pairs |= {name.removeprefix("pair."): text for name, text in form.items() if name.startswith("pair.")}
    argv = [*words, *(f"{key}={value}" for key, value in pairs.items())]
    return await _show(request, visitor, await _perform(request, visitor, argv))


async def say(request: web.Request) -> web.Response:
    """Answer a message from the sentence box."""
    visitor, form = await visitors.checked_form(request)
    return await _converse(request, visitor, form.get("text", ""), exact=False)


async def _converse(request: web.Request, visitor: Visitor, text: str, *, exact: bool) -> web.Response:
    if not visitor.admin:
        reply = commands.refused(translator_of(request), make_reason("web_form.read_only"))
        return await _show(request, visitor, reply)
    incoming = Incoming(text, visitor.sender, trusted=True, exact=exact, on_a_page=True)
    answer = await conversation.respond(request.app[RUNTIME], incoming)
    if answer is None:  # another tab has answered the question first
        reply = commands.refused(translator_of(request), make_reason("sentence.closed"))
        return await _show(request, visitor, reply)
    named = [each.job for each in answer.understood if each.verb in _SHOW_THE_JOB]
    is_done = not answer.asks and not answer.reply.refused
    job = named[0] if named and is_done and isinstance(answer.reply.data, dict) else None
    return await _show(request, visitor, answer.reply, asks=answer.asks, job_name=job)


async def explain(request: web.Request) -> web.Response:
    """Preview the job form."""
    runtime = request.app[RUNTIME]
    visitor, form = await visitors.checked_form(request)
    caller = visitor.caller(translator_of(request).lang)
    call = commands.Call(
        runtime.settings, runtime.declarations, caller, find(Args(["explain"])), runtime.now(), runtime
    )

    def preview() -> Reply:
        try:
            return _submitted(request, form).preview(call.context())
        except Refusal as refusal:
            return call.refusal(refusal)

    return await _show(request, visitor, await runtime.store.read(preview))


async def save(request: web.Request) -> web.Response:
    """Save the job form. The reply is shown first if it holds a warning, or a new monitor's address."""
    runtime = request.app[RUNTIME]
    visitor, form = await visitors.checked_form(request)
    try:
        argv = await runtime.store.read(lambda: _submitted(request, form).command(runtime.now()))
    except Refusal as refusal:
        return await _show(request, visitor, commands.refused(translator_of(request), refusal.reason))
    reply = await _perform(request, visitor, argv)
    if reply.refused:
        return await _show(request, visitor, reply)
    must_be_read = reply.tone == "warn" or argv[0] == "watch"
    return await _show(request, visitor, reply, go=f"jobs/{quote(argv[1])}", must_be_read=must_be_read)


def _submitted(request: web.Request, form: dict[str, str]) -> SubmittedJob:
    job = job_named(form["job"]) if "job" in form else None
    return SubmittedJob(form, job, request.app[RUNTIME].catalog)


async def _perform(request: web.Request, visitor: Visitor, argv: list[str]) -> Reply:
    return await commands.perform(request.app[RUNTIME], argv, visitor.caller(translator_of(request).lang))


async def _show(request: web.Request, visitor: Visitor, reply: Reply, **values: Any) -> web.Response:
    values |= {"visitor": visitor, "reply": reply, "addresses": _task_pages(reply)}
    return await asyncio.to_thread(render_page, request, "reply", **values)


def _task_pages(reply: Reply) -> dict[str, str]:
    """Return, by command, the page of each task that a button of the reply would only describe."""
    buttons = [button for section in reply.sections for button in section.buttons]
    found = [_SHOWS_A_TASK.fullmatch(button.command) for button in buttons]
    return {match[0]: f"tasks/{match['task']}" for match in found if match}
