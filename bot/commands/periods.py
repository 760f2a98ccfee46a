"""Reads when a pause or a mute ends: after a duration, or at a time."""

import re
from collections.abc import Sequence

from bot.commands.context import Context
from bot.commands.parser import bare, phrase
from scheduler import fields
from scheduler.reasons import Refusal
from scheduler.schedules.stamps import read_stamp

_UNTIL = re.compile(r"(?:until|till)\b|直?到|至", re.IGNORECASE)
_JOINED = re.compile(r"(.+?)((?:[\d一二两三四五六七八九十半]+(?:个?小时|分钟|天|秒))+|直?到.*)")
_LONGEST_JOINED = 100  # longer than any name with a period, and short enough for that pattern to be quick
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ Tt][0-9:+Zz-]+)?")


def read_end(ctx: Context, words: Sequence[str], tz: str) -> float:
    """Return the time at which `2h`, `for 2 hours`, `until monday` or `到 明天8点` ends.

    `tz` is the zone in which a time is read. A day with no time of day means the start of that day.
    """
    text = phrase(words)
    until = _UNTIL.match(text)
    if not until:
        return ctx.now + fields.positive_duration(
            "".join(bare(word) for word in words if word.casefold() != "for")
        )
    when = text[until.end() :].strip()
    if not when:
        raise ctx.usage()
    end = read_stamp(when, tz) if _DATE.fullmatch(when) else _next_time(ctx, when, tz)
    if end is None or end <= ctx.now:
        raise Refusal("job.not_ahead", value=when[:100])
    return end


def length_of(ctx: Context, words: Sequence[str], end: float) -> float | None:
    """Return how long the period that `read_end` has read lasts. None unless it is a length."""
    if not words or end <= ctx.now or _UNTIL.match(phrase(words)):
        return None
    return end - ctx.now


def _next_time(ctx: Context, when: str, tz: str) -> float | None:
    def first_time_of(text: str) -> float | None:
        return ctx.parse_schedule(text, tz).next(ctx.now)

    try:
        return first_time_of(when)
    except Refusal as refusal:
        try:
            return first_time_of(f"{when} 00:00")
        except Refusal:
            raise refusal from None


def split_joined(ctx: Context, words: Sequence[str]) -> list[str]:
    """Part a job's name from a period that Chinese joins to it, as in 站会2小时 or 备份到明天."""
    first = words[0]
    joined = _JOINED.fullmatch(first) if len(first) <= _LONGEST_JOINED else None
    if not joined or ctx.find_job(first):
        return list(words)
    return [joined[1], joined[2], *words[1:]]
