"""The command table.

To add a verb, give it a Chinese name in `bot/verb_names.py`, and write a function in any module of
this package. The table finds it:

    @command("rename", writes=True)
    def rename(ctx: Context, args: Args) -> Outcome:
        old, new = ctx.arguments(args, 2, 2)    # too few or too many gives the usage
        job = ctx.job(old)                      # only a job that this caller may see

        def change() -> None:                   # the only part that holds the write lock
            jobs.rename(ctx.unchanged(job), new)
            ctx.record(job, args)               # the audit trail

        return Write(change, lambda _: ctx.reply(ctx.tr("job.renamed", name=new)))

The function runs in a thread, outside any transaction. One that only reads returns a `Reply`, and one that
must wait returns `Deferred`. Every command imports every module here, so import anything heavy inside the
function.

Its help is a text in `bot/locales`, `help.<verb>` unless `help` names another. The first line is the usage,
the second says in a few words what it does, and the rest is for `help VERB`. A line that starts with two
spaces is an example, which must work when pasted.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from itertools import dropwhile
from typing import Literal, TypeAlias

from bot.commands.context import Context
from bot.commands.model import Command, Outcome
from bot.commands.parser import CONFIRMED, HERE_WORDS, Args, bare
from bot.locales import Lang
from bot.verb_names import CHINESE_NAMES

Handler: TypeAlias = Callable[[Context, Args], Outcome]

_commands: dict[str, Command] = {}
_handlers: dict[str, Handler] = {}


def command(
    verb: str,
    *aliases: str,
    who: Literal["admin", "member", "anyone"] = "member",
    writes: bool | Callable[[Args], bool] = False,
    needs_skills: bool = False,
    help: str = "",
) -> Callable[[Handler], Handler]:
    """Return a decorator that puts a function into the table as a verb."""

    def register(handler: Handler) -> Handler:
        names = tuple(dict.fromkeys([CHINESE_NAMES[verb], *aliases]))
        _commands[verb] = Command(verb, names, who, writes, needs_skills, help or f"help.{verb}")
        _handlers[verb] = handler
        return handler

    return register


@cache
def commands() -> dict[str, Command]:
    """Return every command, by its English verb."""
    for entry in sorted(os.listdir(os.path.dirname(__file__))):
        if entry[0].isalpha() and entry.removesuffix(".py").isidentifier():
            import_module(f"bot.commands.{entry.removesuffix('.py')}")
    return _commands


def handler_of(row: Command) -> Handler:
    return _handlers[row.verb]


@cache
def spellings() -> dict[str, Command]:
    """Return every command, by each of its names."""
    return {name: row for row in commands().values() for name in (row.verb, *row.aliases)}


@dataclass(frozen=True)
class Request:
    """One command, once its verb is known. `command` is None if there is no such verb."""

    verb: str  # as typed
    command: Command | None
    args: Args
    lang: Lang | None  # None if nothing was typed to tell it by

    @property
    def writes(self) -> bool:
        return self.command is not None and self.command.changes(self.args)


def find(args: Args) -> Request:
    """Take the verb off the front of the words. Nothing at all, or only a question mark, asks for help."""
    words = list(dropwhile(_addresses_the_bot, args.words))
    if not words:
        return Request("", commands()["help"], Args(), None)
    first, rest = bare(words[0]).lstrip("/"), words[1:]
    if rest and rest[0] in ",:":
        del rest[0]
    verb = first.casefold()
    if verb not in spellings() and (joined := _verb_joined_to(verb)):
        verb = joined
        rest.insert(0, first[len(verb) :].lstrip(":,"))
    confirmed = CONFIRMED in rest
    rest = [word for word in rest if word != CONFIRMED]
    if not any(map(bare, rest)):
        rest = []
    args = replace(args, words=rest, confirmed=confirmed)
    row = spellings().get(verb)
    if verb == "拒绝" and not _names_people(args):  # it is the word for both `deny` and `reject`
        row = commands()["reject"]
    return Request(verb, row, args, "en" if verb.isascii() else "zh")


def _names_people(args: Args) -> bool:
    """Tell whether a command has a mention, a person's or a chat's ID, or a word for this chat."""
    words = [bare(word).casefold() for word in args.words]
    return bool(args.mentions) or any(word in HERE_WORDS or ":" in word or "@" in word for word in words)


def _addresses_the_bot(word: str) -> bool:
    return word.startswith("@") or bare(word).strip("/").casefold() in ("", "cronbeat")


def _verb_joined_to(word: str) -> str | None:
    """Return the longest verb that a word starts with, where Chinese on either side needs no space."""
    joined = [name for name in spellings() if word.startswith(name) and not word[: len(name) + 1].isascii()]
    return max(joined, key=len, default=None)
