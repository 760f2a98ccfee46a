"""Reads the filters of `list` and `tasks`: a piece of a name, a state, and a period."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.commands.context import Context
from bot.commands.parser import bare
from storage.states import TaskStatus

FAILED = (TaskStatus.FAILED, TaskStatus.PARTIAL, TaskStatus.STUCK, TaskStatus.MISSED)
MOST_WORDS = 8

_SPELLINGS = {
    "paused": ("paused", "已暂停", "暂停"),
    "failed": ("failed", "failing", "失败", "出错"),
    "last night": ("lastnight", "overnight", "昨晚", "昨夜", "昨天晚上"),
    "today": ("today", "今天", "今日"),
    "yesterday": ("yesterday", "昨天", "昨日"),
}
_MEANINGS = {spelling: meaning for meaning, spellings in _SPELLINGS.items() for spelling in spellings}
_TERM = re.compile(f"({'|'.join(sorted(_MEANINGS, key=len, reverse=True))})的?")
# The start and the end of each period, in hours from the start of today.
_PERIODS = {"last night": (-6, 9), "today": (0, 24), "yesterday": (-24, 0)}


@dataclass
class Filter:
    """Conditions that must all hold."""

    words: list[str] = field(default_factory=list)  # as typed, for the title and the next page
    page: list[str] = field(default_factory=list)  # the number that ends the command, if any
    pieces: list[str] = field(default_factory=list)  # of a name, in one letter case
    paused: bool = False
    failed: bool = False
    period: tuple[float, float] | None = None

    def fits_name(self, name: str) -> bool:
        return all(piece in name.casefold() for piece in self.pieces)


def read_filter(ctx: Context, words: Sequence[str]) -> Filter:
    """Read a filter. A number at its end is the page, and any unknown word is a piece of a name."""
    found = Filter([bare(word) for word in words if bare(word)])
    if found.words and found.words[-1].isdecimal():
        found.page = [found.words.pop()]
    for word in " ".join(found.words).casefold().replace("last night", "lastnight").split():
        if _TERM.sub("", word):
            found.pieces += filter(None, word.split("*"))
            continue
        for spelling in _TERM.findall(word):  # Chinese joins them, as in 昨晚失败的
            meaning = _MEANINGS[spelling]
            if meaning == "paused":
                found.paused = True
            elif meaning == "failed":
                found.failed = True
            else:
                found.period = _period(ctx, meaning)
    return found


def _period(ctx: Context, name: str) -> tuple[float, float]:
    zone = ZoneInfo(ctx.catalog.tz)
    midnight = datetime.combine(datetime.fromtimestamp(ctx.now, zone).date(), time(), zone)
    start, end = (midnight + timedelta(hours=hours) for hours in _PERIODS[name])
    return start.timestamp(), end.timestamp()
