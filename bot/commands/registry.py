"""The command table, which serves every door.

To add a verb, write a function in any module of this package; the table finds it:

    @command("mute", "静音", writes=True, help="alert.help_mute")
    def mute(ctx: Context, args: Args) -> Reply:
        name, *duration = ctx.arguments(args, 2, None)    # too few or too many gives the usage
        job = ctx.job(name)                              # only a job that this caller may see
        ...
        ctx.record(job, args)                            # the audit trail
        return ctx.reply(ctx.words("alert.muted", name=job.name), data=...)

The function is synchronous and runs off the event loop. If it `writes`, it runs in a transaction, which a
Refusal undoes. Every command imports every module here, so import anything heavy inside the function.

Its help is a text in `bot/locales`, `help.<verb>` unless `help` names another. The first line is the usage,
the second says in a few words what it does, and the rest is for `help VERB`. A line that starts with two
spaces is an example, which must work when pasted.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal, TypeAlias

from bot.commands.parser import Args, bare
from bot.locales import Lang
from bot.reply import Reply

if TYPE_CHECKING:
    from bot.commands.context import Context

Role = Literal["admin", "reader", "member", "anyone"]
"""A reader, which is the read-only token, sees every job and changes nothing."""

Verb: TypeAlias = Callable[["Context", Args], Reply]


@dataclass(frozen=True)
class Command:
    verb: str
    aliases: tuple[str, ...]  # the first is its Chinese name
    who: Literal["admin", "member", "anyone"]
    writes: bool | Callable[[Args], bool]
    needs_skills: bool  # the command line refuses it while `cronbeat.toml` is broken and no service runs
    help: str
    run: Verb

    def name(self, lang: Lang) -> str:
        return self.aliases[0] if lang == "zh" else self.verb

    def changes(self, args: Args) -> bool:
        return self.writes(args) if callable(self.writes) else self.writes

    def is_open_to(self, role: Role) -> bool:
        return role == "admin" or self.who == "anyone" or (self.who == "member" and role != "anyone")


_rows: dict[str, Command] = {}


def command(
    verb: str,
    *aliases: str,
    who: Literal["admin", "member", "anyone"] = "member",
    writes: bool | Callable[[Args], bool] = False,
    needs_skills: bool = False,
    help: str = "",
) -> Callable[[Verb], Verb]:
    def register(run: Verb) -> Verb:
        _rows[verb] = Command(verb, aliases, who, writes, needs_skills, help or f"help.{verb}", run)
        return run

    return register


@cache
def commands() -> dict[str, Command]:
    """By verb."""
    for entry in sorted(os.listdir(os.path.dirname(__file__))):
        if entry[0].isalpha() and entry.removesuffix(".py").isidentifier():
            import_module(f"bot.commands.{entry.removesuffix('.py')}")
    return _rows


@cache
def spellings() -> dict[str, Command]:
    return {name: row for row in commands().values() for name in (row.verb, *row.aliases)}


@dataclass(frozen=True)
class Request:
    """A message, once its verb is known. `command` is None if there is no such verb."""

    verb: str  # as typed
    command: Command | None
    args: Args
    lang: Lang | None  # None if nothing was typed to tell it by

    @property
    def writes(self) -> bool:
        return self.command is not None and self.command.changes(self.args)


def find(args: Args) -> Request:
    """Take the verb off the front. Nothing at all, or only a question mark, asks for help."""
    words = list(args.words)
    while words and (words[0][0] == "@" or bare(words[0]).strip("/").casefold() in ("", "cronbeat")):
        del words[0]
    if not words:
        return Request("", commands()["help"], Args(), None)
    first = bare(words[0]).lstrip("/")
    verb, rest = first.casefold(), [word for word in words[1:2] if word not in ",:"] + words[2:]
    # Chinese needs no space after the verb, and neither does a Chinese name after an English one.
    joined = [
        name for name in spellings() if verb.startswith(name) and not (name + verb[len(name) :][:1]).isascii()
    ]
    if verb not in spellings() and joined:
        verb = max(joined, key=len)
        rest.insert(0, first[len(verb) :].lstrip(":,"))
    if not any(map(bare, rest)):
        rest = []
    return Request(verb, spellings().get(verb), replace(args, words=rest), "en" if verb.isascii() else "zh")
