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
from bot.commands import Args, Call, Caller, Refused, parser
from bot.commands.registry import find
from bot.reply import Reply, Section
from bot.settings import Settings
from scheduler.reasons import Refusal, make_reason
from scheduler.worker import leases

FLAGS = {"explain": ("--tz", "--after", "--count", "--also"), "run": ("--wait",), "retry": ("--wait",)}


def run(arguments: Sequence[str]) -> int:
    verb = find(parser.from_argv(arguments[:1])).command
    known = ("--json", "--help", *FLAGS.get(verb.verb if verb else "", ()))
    words: list[str] = []
    pairs, switches, rest = [], set(), iter(arguments)
    for argument in rest:
        flag, equals, value = ("--help" if argument == "-h" else argument).partition("=")
        if flag in ("--json", "--help", "--wait") and flag in known:
            switches.add(flag)
        elif flag in known:
            pairs.append(f"{flag[2:]}={value if equals else next(rest, '')}")
        elif (
            flag.startswith("--") and verb and not parser.from_argv(words).pairs
        ):  # else it is part of a value
            raise Refusal("command.flag", flag=flag[:40], verb=verb.verb, flags=known)
        else:
            words.append(argument)
    args = parser.from_argv(["help", words[0]] if "--help" in switches else [*words, *pairs])
    call = _call(open_home(), args, as_json="--json" in switches)
    reply = call.run()
    if (
        isinstance(reply, Refused)
        and reply.code.startswith("schedule.")
        and any(map(os.path.exists, words[2:]))
    ):
        reply = replace(reply, sections=[*reply.sections, Section(call.tr("command.quote_it"))])
    if "--wait" in switches and "--help" not in switches and not reply.refused:
        from bot.cli.waiting import wait_for

        reply = wait_for(reply.data["id"], call)
        return _tell(reply, as_json=call.caller.json) or int(reply.data["status"] != "succeeded")
    return _tell(reply, as_json=call.caller.json)


def chat(text: str, *, as_json: bool) -> int:
    """One message or, with none, a message a line. Returns the exit status of the worst."""
    settings, worst = open_home(), 0
    if text:
        return _tell(_call(settings, parser.from_text(text), as_json=as_json).run(), as_json=as_json)
    if asking := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 - gives input() its history and editing
    with suppress(EOFError):
        while True:
            if line := input(f"\n{PROMPT}" * asking).strip():
                worst = max(worst, chat(line, as_json=as_json))
    return 0 if asking else worst


def _call(settings: Settings, args: Args, *, as_json: bool) -> Call:
    declarations, request = declarations_of(settings), find(args)
    call = Call(settings, declarations, Caller(f"cli:{user()}", "admin", json=as_json), request, time.time())
    # Without a service, nobody else would tell them that they are running yesterday's skills.
    if (
        declarations.problem
        and request.command
        and request.command.needs_skills
        and not leases.service_is_up()
    ):
        return replace(call, objection=make_reason("common.text", text=declarations.problem))
    if declarations.problem and as_json:  # which has no room for it
        print(call.tr("job.last_good", why=declarations.problem), file=sys.stderr)
    return call


def _tell(reply: Reply, *, as_json: bool) -> int:
    if as_json:
        print_json(reply.data)
    else:
        show(reply, sys.stderr if reply.refused else sys.stdout)
    return REFUSED if reply.refused else 0
