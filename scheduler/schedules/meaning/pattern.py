"""The times of day that a phrase selects, joined with its days into a `Pattern`."""

from dataclasses import replace
from functools import lru_cache

from scheduler.reasons import Refusal, make_reason
from scheduler.schedules.days import Days
from scheduler.schedules.meaning.context import PhraseContext
from scheduler.schedules.rules import Pattern, Times
from scheduler.schedules.zones import DAY

_MAX_WINDOWS = 12


def keeps_to_the_clock(step: float) -> bool:
    """Whether an interval divides the minute, the hour or the day, and so has the same times each day."""
    return any(step % unit == 0 and whole % step == 0 for unit, whole in ((1, 60), (60, 3600), (3600, DAY)))


def pattern_on(days: Days, context: PhraseContext) -> Pattern:
    """Return the pattern that runs at the phrase's times on these days."""
    phrase, step = context.phrase, context.step
    if not step:
        seconds = set(phrase.times)
    elif phrase.times or step % 1 or (phrase.minutes and step % 3600):
        raise context.clash()
    elif not phrase.windows:
        times = _all_day(int(step), frozenset(phrase.minutes), frozenset(phrase.seconds))
        return Pattern(days, times, fixed=step == DAY)
    elif len(phrase.windows) > _MAX_WINDOWS:
        raise Refusal("schedule.too_many_ranges", n=_MAX_WINDOWS)
    else:
        seconds = set()
        for start, end in phrase.windows:
            seconds.update(_within(start, end, int(step), context))
    days = _moved_past_midnight(days, min(seconds) // DAY, max(seconds) // DAY, context)
    if not (found := Times.of(second % DAY for second in seconds)):
        raise Refusal("schedule.two_schedules")
    return Pattern(days, found, fixed=not step or step >= 3600)


def _moved_past_midnight(days: Days, least: int, most: int, context: PhraseContext) -> Days:
    """Return the days on which the times really fall, `least` to `most` days after those named."""
    if least == most == 0 or days == Days():
        return days
    moved = days.shifted(least) if least == most else None
    if not moved:
        raise Refusal("schedule.past_midnight")
    if replace(days, first=None, last=None) != Days():
        context.notes.append(make_reason("schedule.next_day"))
    return moved


def _within(start: int, end: int, step: int, context: PhraseContext) -> range | list[int]:
    """Return the times in a range of hours, as seconds since the midnight before its start.

    The end counts too, unless the steps are under a minute, the range is a whole day, or the end is a
    midnight that would fall on a weekday that was not named.
    """
    phrase = context.phrase
    if end <= start:
        end += DAY
    if end <= start:
        raise context.clash()
    ends_on_other_weekday = end == DAY and bool(phrase.weekdays)
    includes_end = step >= 60 and not ends_on_other_weekday and end - start < DAY
    stop = end + 1 if includes_end else end
    if phrase.minutes:
        starts, offsets = range(start - start % 3600, stop, step), [minute * 60 for minute in phrase.minutes]
    elif phrase.seconds:
        starts, offsets = range(start - start % 60, stop, step), list(phrase.seconds)
    else:
        return range(start, stop, step)
    found = [each + offset for each in starts for offset in offsets if start <= each + offset < stop]
    if not found:
        raise context.clash()
    return found


@lru_cache(maxsize=256)
def _all_day(step: int, minutes: frozenset[int], seconds: frozenset[int]) -> Times:
    starts = range(0, 1440, max(1, step // 60))
    return Times(
        tuple(start + minute for start in starts for minute in sorted(minutes or {0})),
        tuple(sorted(seconds or range(0, 60, step))),
    )
