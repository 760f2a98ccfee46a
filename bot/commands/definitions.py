"""Reads the parts of a job's definition from a command, for `add`, `watch` and `edit`."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from bot.commands.context import Context
from bot.commands.parser import HERE_WORDS, Args
from bot.reply import EVERYONE
from scheduler import fields
from scheduler.reasons import Refusal
from storage.models import Job

_MENTION = re.compile(r"@[\w:-]+", re.ASCII)
_CRON_NAME = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
_CRON_FIELD = re.compile(rf"(?:[0-9*?/,#lw-]|{_CRON_NAME})++")


def check_stars(ctx: Context, schedule: str) -> None:
    """Refuse a cron line from a message with bold or italic text, since the app may have taken `*` away.

    What is left can be a valid line that means something else. A schedule in words has no stars to lose.
    """
    if not ctx.caller.styled:
        return
    words = schedule.casefold().split()
    if "*" in schedule or (words and all(map(_CRON_FIELD.fullmatch, words[:3]))):
        raise Refusal("command.styled")


def read_chats(ctx: Context, chats: list[str], typed: str) -> list[str]:
    """Return a job's chats after `chat=…`: `here` or a chat's ID adds one, and `none` drops those so far."""
    found = list(chats)
    for word in re.findall(r"[^\s,，、]+", typed):
        if word.casefold() == "none":
            found = []
        elif word.casefold() in HERE_WORDS:
            found.append(ctx.here())
        elif ":" in word.strip(":"):
            found.append(fields.text(word))
        else:
            raise Refusal("job.not_a_chat", value=word[:100])
    return list(dict.fromkeys(found))


def without_everyone(ctx: Context, args: Args) -> Args:
    """Take a real mention of everyone out of the words, where the parser leaves it."""
    if not any(mention.id == EVERYONE.id for mention in ctx.caller.mentions):
        return args
    return replace(args, words=[word for word in args.words if word != f"@{EVERYONE.id}"])


def keep_mentions(
    ctx: Context, skill: str, params: Mapping[str, Any], args: Args
) -> tuple[dict[str, Any], list[dict[str, str]]]:
    """Return a reminder's parameters with people's names in place of their IDs, and whom it is to mention.

    Only the mentions that the chat service vouches for count. Someone named only as `owner` is left out.
    """
    found = ctx.catalog.find(skill)
    if not found or not any(step.kind == "say" for step in found.every_step):
        return dict(params), []
    labels = {f"@{mention.id}": mention.label(ctx.tr.lang) for mention in ctx.caller.mentions}
    named = dict(params)
    for key, value in params.items():
        if isinstance(value, str) and not found.restricts(key):
            named[key] = _MENTION.sub(lambda token: labels.get(token[0], token[0]), value)
    others = replace(args, pairs={key: value for key, value in args.pairs.items() if key != "owner"})
    only_owners = set(_MENTION.findall(args.pairs.get("owner", ""))) - set(_MENTION.findall(str(others)))
    return named, [asdict(each) for each in ctx.caller.mentions if f"@{each.id}" not in only_owners]


def require_chat_origin(job: Job) -> None:
    """Refuse to change a job that is declared in `cronbeat.toml` or the environment."""
    if job.origin != "chat":
        raise Refusal(f"job.kept_in_{job.origin}", name=job.name, variable=job.name.upper())
