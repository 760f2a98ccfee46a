"""The command table on the command line, as arguments or as a chat."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bot.channels.terminal import PROMPT, show, user
from bot.cli import REFUSED, print_json
from bot.cli.home import declarations_of, open_home
from bot.commands import Args, Call, Caller, Refused, lines, parser
from bot.commands.registry import find
from bot.declared import Declarations
from bot.reply import Reply, Section
from bot.settings import Settings
from scheduler.reasons import Refusal, make_reason
from scheduler.worker import leases
from storage.db import database
from storage.states import TaskStatus

FLAGS = {
    "explain": ("--tz", "--after", "--count", "--also"),
    "run": ("--wait",),
    "retry": ("--wait",),
    "try": ("--wait",),
}
_SWITCHES = ("--json", "--help", "--wait")  # the flags that take no value


def run(arguments: Sequence[str]) -> int:
    """Carry out `cronbeat VERB …`, and return the exit status."""
    words, switches = _read_flags(arguments)
    args = parser.from_argv(["help", words[0]] if "--help" in switches else words)
    settings = open_home()
    declarations = declarations_of(settings)
    call = _call(settings, declarations, args, as_json="--json" in switches)
    reply = call.run()
    is_bad_schedule = isinstance(reply, Refused) and reply.code.startswith("schedule.")
    if is_bad_schedule and any(map(os.path.exists, words[2:])):
        reply = replace(reply, sections=[*reply.sections, Section(call.tr("command.quote_it"))])
    if "--wait" in switches and "--help" not in switches and not reply.refused:
        from bot.cli.waiting import wait_for

        reply = wait_for(reply.data["id"], call, declarations)
        if status := _print(reply, as_json=call.caller.json):
            return status
        return 0 if reply.data["status"] == TaskStatus.SUCCEEDED else 1
    return _print(reply, as_json=call.caller.json)


def chat(text: str, *, as_json: bool) -> int:
    """Carry out one message or, with none, one from each line of input. Returns the worst exit status."""
    settings, worst = open_home(), 0
    if text:
        whole = _call(settings, declarations_of(settings), parser.from_text(text), as_json=as_json)
        calls = database.read(lambda: lines.calls_for(whole, text)) if "\n" in text else [whole]
        return _print(lines.joined([call.run() for call in calls]), as_json=as_json)
    is_interactive = sys.stdin.isatty()
    if is_interactive:
        with suppress(ImportError):
            import readline  # noqa: F401 - gives input() its history and editing
    with suppress(EOFError):
        while True:
            if line := input(f"\n{PROMPT}" if is_interactive else "").strip():
                worst = max(worst, chat(line, as_json=as_json))
    return 0 if is_interactive else worst


def _read_flags(arguments: Sequence[str]) -> tuple[list[str], set[str]]:
    """Return the command's words, with each `--flag VALUE` as a pair at their end, and the switches."""
    row = find(parser.from_argv(arguments[:1])).command
    known = ("--json", "--help", *FLAGS.get(row.verb if row else "", ()))
    words, pairs, switches = [], [], set()
    in_a_value = False  # after a `key=`, an unknown flag is part of the value
    rest = iter(arguments)
    for argument in rest:
        flag, equals, value = ("--help" if argument == "-h" else argument).partition("=")
        if flag in known and flag in _SWITCHES:
            switches.add(flag)
        elif flag in known:
            pairs.append(f"{flag[2:]}={value if equals else next(rest, '')}")
        elif flag.startswith("--") and flag != parser.CONFIRMED and row and not in_a_value:
            raise Refusal("command.flag", flag=flag[:40], verb=row.verb, flags=known)
        else:
            words.append(argument)
            in_a_value = in_a_value or bool(parser.from_argv([argument]).pairs)
    return words + pairs, switches


def _call(settings: Settings, declarations: Declarations, args: Args, *, as_json: bool) -> Call:
    return local_call(settings, declarations, args, Caller(f"cli:{user()}", "admin", json=as_json))


def local_call(settings: Settings, declarations: Declarations, args: Args, caller: Caller) -> Call:
    """Return the call for a command that this process carries out itself, on the database."""
    request = find(args)
    call = Call(settings, declarations, caller, request, time.time())
    # Without a service, nobody else would tell them that they are running yesterday's skills.
    if (
        declarations.problem
        and request.command
        and request.command.needs_skills
        and not leases.service_is_up()
    ):
        return replace(call, objection=make_reason("common.text", text=declarations.problem))
    if declarations.problem and caller.json:  # which has no room for it
        print(call.tr("job.last_good", why=declarations.problem), file=sys.stderr)
    return call


def _print(reply: Reply, *, as_json: bool) -> int:
    if as_json:
        print_json(reply.data)
    else:
        show(reply, sys.stderr if reply.refused else sys.stdout)
    return REFUSED if reply.refused else 0
