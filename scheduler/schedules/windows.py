"""Stretches of time that repeat, such as 每周日3点到4点. The option `avoid` is written in these."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from scheduler.reasons import Refusal
from scheduler.schedules import grammar
from scheduler.schedules.days import WEEKDAYS
from scheduler.schedules.meaning import PhraseContext, rule_of
from scheduler.schedules.named_zones import split_zone
from scheduler.schedules.parsing import clean
from scheduler.schedules.phrase import Phrase
from scheduler.schedules.rules import Pattern
from scheduler.schedules.workdays import Calendar
from scheduler.schedules.zones import DAY, instant, local

MOST_TEXTS = 12
_LONGEST = 366 * DAY  # windows that join up for this long leave no time to run in
_RANGE_WORD = re.compile(r" (?:to|until|till|through) |到|至|~| - ")
_ALL_DAY = re.compile(r"\ball day\b|全天|整天")


class _Window(NamedTuple):
    """One range of hours, on the days on which it begins. Its length is by the wall clock."""

    starts: Pattern
    length: int
    tz: str

    def end_of(self, at: float) -> float | None:
        """Return the end of the occurrence that this instant lies in, if there is one."""
        # The two hours more allow for a change of the clocks.
        _, start = self.starts.between(at - self.length - 7200, at, self.tz)
        if start is None:
            return None
        end = instant(local(start, self.tz).date(), self.starts.times[0] + self.length, self.tz)
        return float(end) if at < end else None


@dataclass(frozen=True)
class Windows:
    """Repeating windows. Each holds its start and not its end, and those that touch count as one."""

    spans: tuple[_Window, ...] = ()

    def end_of(self, at: float) -> float | None:
        """Return the end of the window that this instant lies in, or None if it lies in none."""
        end = at
        while end - at < _LONGEST:
            ends = [found for span in self.spans if (found := span.end_of(end))]
            if not ends:
                break
            end = max(ends)
        return end if end > at else None

    def next_start(self, after: float) -> float | None:
        starts = (span.starts.next(after, span.tz) for span in self.spans)
        return min((start for start in starts if start is not None), default=None)


@lru_cache(maxsize=1024)
def parse_windows(texts: tuple[str, ...], tz: str, calendar: Calendar = Calendar()) -> Windows:  # noqa: B008
    """Read windows, each in the zone that it names or else in `tz`. Raises only `Refusal`.

    A window is days with a range of hours, only one of the two, or `friday 6pm to monday 9am`.
    """
    if len(texts) > MOST_TEXTS:
        raise Refusal("schedule.too_many_ranges", n=MOST_TEXTS)
    windows = Windows(tuple(span for text in texts for span in _read(text, tz, calendar)))
    start = windows.next_start(_ANY_TIME)
    if start and (windows.end_of(start) or start) - start >= _LONGEST:
        raise Refusal("schedule.window_always", value="; ".join(texts))
    return windows


# A window's text means the same whenever it is read, so any moment can stand for the present.
_ANY_TIME = 1_767_225_600.0


def _read(typed: str, tz: str, calendar: Calendar) -> list[_Window]:
    text, named_zone = split_zone(clean(typed).lower())
    text, tz = _ALL_DAY.sub("", text).strip(), named_zone or tz
    phrase, ranges = _across_weekdays(text) or _within_days(text, typed)
    periods = phrase.periods or ({} if phrase.dates or phrase.weekdays or phrase.lunar else {"day": 1})
    spans = []
    for start, end in ranges:
        opening = replace(phrase, recurring=True, periods=periods, times=[start], windows=[])
        if not opening.is_timeless():
            raise Refusal("schedule.window_repeats", value=typed)
        starts = rule_of(PhraseContext(opening, typed, tz, _ANY_TIME, calendar))
        assert isinstance(starts, Pattern)
        spans.append(_Window(starts, end - start, tz))
    return spans


def _within_days(text: str, typed: str) -> tuple[Phrase, list[tuple[int, int]]]:
    """Return the phrase, and its ranges in seconds from midnight. With no hours, it is the whole day."""
    phrase = grammar.read(text)
    has_moments = phrase.times or phrase.step or phrase.minutes or phrase.seconds
    if has_moments or (phrase.part_of_day and not phrase.windows):
        raise Refusal("schedule.window_hours", value=typed)
    ranges = [(start, end if end > start else end + DAY) for start, end in phrase.windows]
    return phrase, ranges or [(0, DAY)]


def _across_weekdays(text: str) -> tuple[Phrase, list[tuple[int, int]]] | None:
    """Read 周五18点到周一9点 as its opening, and the one range from that day's midnight."""
    halves = _RANGE_WORD.split(re.sub(r"^(?:from |从)", "", text))
    if len(halves) != 2:
        return None
    try:
        opening, closing = (grammar.read(half.strip()) for half in halves)
    except Refusal:
        return None
    start, end = _second_of_week(opening), _second_of_week(closing)
    if start is None or end is None:
        return None
    length = (end - start) % (7 * DAY) or 7 * DAY
    return opening, [(opening.times[0], opening.times[0] + length)]


def _second_of_week(phrase: Phrase) -> int | None:
    """Return the moment of a phrase that is one weekday and one time, counted from Monday."""
    if len(phrase.weekdays) != 1 or len(phrase.times) != 1 or phrase.step or phrase.shift or phrase.dates:
        return None
    [pick] = phrase.weekdays
    if pick.kind not in WEEKDAYS or pick.nth:
        return None
    return WEEKDAYS.index(pick.kind) * DAY + phrase.times[0]
