"""The rule for a phrase that repeats."""

from dataclasses import replace
from datetime import date, timedelta
from itertools import islice
from math import floor

from scheduler.reasons import Refusal, make_reason
from scheduler.schedules.days import Cycle, Days, Pick, weekday_picks
from scheduler.schedules.meaning.context import MONTHS_IN, PhraseContext, add_span
from scheduler.schedules.meaning.pattern import keeps_to_the_clock, pattern_on
from scheduler.schedules.meaning.selection import bounds, selected_days
from scheduler.schedules.phrase import Span
from scheduler.schedules.rules import Interval, Pattern, Rule, Times
from scheduler.schedules.zones import DAY, instant, local

_A_SUNDAY_THE_FIRST_OF_JANUARY = date(2023, 1, 1)
_MAX_RUNS = 1000


def repeating_rule(context: PhraseContext) -> Rule:
    """Return the rule of a phrase that repeats, or refuse one whose parts contradict each other.

    An interval that starts at a given time, or does not divide the day, counts on from its start. All else is
    a pattern of days and times, which a stride, a cycle and a limit then narrow.
    """
    phrase, step = context.phrase, context.step
    if phrase.delay or (phrase.shift and not phrase.shift.unit):
        raise context.clash()
    first, last = bounds(context)
    days = replace(selected_days(context), first=first, last=last)
    cycles = [Span(n, unit) for unit, n in phrase.periods.items() if n > 1]
    is_yearly_range = first and last and "year" in phrase.periods and not (phrase.months or phrase.lunar)
    if len(cycles) > 1 or is_yearly_range:
        raise context.clash()
    if step and not phrase.windows and (phrase.times or not keeps_to_the_clock(step)):
        selects_days = replace(days, first=None) != Days() or cycles or phrase.limit
        if selects_days or phrase.minutes or phrase.seconds or len(phrase.times) > 1:
            raise Refusal("schedule.needs_hours")
        return _interval(step, first, context)

    days = _with_default_day(days, bool(cycles), context)
    if step or phrase.times:
        pattern = pattern_on(days, context)
    elif cycles and not (phrase.dates or phrase.weekdays or first):
        pattern = Pattern(days, Times((context.now.hour * 60 + context.now.minute,)))
        first = context.today
    else:
        pattern = Pattern(days, Times((0,)))
        context.notes.append(make_reason("schedule.no_time"))
    if phrase.stride:
        pattern = _with_stride(pattern, phrase.stride, context)
    if cycles:
        pattern = _with_cycle(pattern, cycles[0], first, context)
    if phrase.limit:
        pattern = _with_limit(pattern, phrase.limit, context)
    return pattern


def _interval(step: float, first: date | None, context: PhraseContext) -> Interval:
    """Return an interval of elapsed time from the day and time given, or else from now."""
    times = context.phrase.times
    start = floor(context.anchor)
    if times or first:
        second = times[0] if times else 0
        start = instant(first or context.today, second, context.tz)
        if not first and start <= context.anchor:
            start = instant(context.today + timedelta(1), second, context.tz)
    return Interval.through(start, step, context.anchor)


def _with_default_day(days: Days, has_cycle: bool, context: PhraseContext) -> Days:
    """Fill in the day of a period that names none.

    `weekly` is cron's @weekly, `every 2 weeks` counts from today, and `weekly at 9` is refused.
    """
    phrase = context.phrase
    periods = phrase.periods
    if "week" in periods and phrase.dates:
        raise context.clash()
    if phrase.weekdays and not (days.months or days.lunar) and periods.keys() & {"quarter", "year"}:
        raise Refusal("schedule.needs_day")
    if "day" in periods or phrase.dates or phrase.weekdays or phrase.lunar:
        return days
    if not periods:
        if phrase.recurring and days.months and not (days.weekdays or context.step):
            raise Refusal("schedule.needs_day")
        return days
    if (context.step or phrase.times) and not has_cycle:
        raise Refusal("schedule.needs_day")
    day = (days.first or context.today) if has_cycle else _A_SUNDAY_THE_FIRST_OF_JANUARY
    if "week" in periods:
        if days.weekdays:  # what an exception left
            raise Refusal("schedule.needs_day")
        return replace(days, weekdays=weekday_picks([day.weekday()]))
    size = min(MONTHS_IN[unit] for unit in periods)
    months = frozenset(range((day.month - 1) % size + 1, 13, size) if size > 1 else ())
    return replace(days, dates=frozenset([Pick("day", day.day)]), months=days.months or months)


def _first_run(pattern: Pattern, first: date | None, context: PhraseContext) -> float:
    due = pattern.next(instant(first, 0, context.tz) - 1 if first else context.anchor, context.tz)
    if due is None:
        raise context.never()
    return due


def _with_cycle(pattern: Pattern, cycle: Span, first: date | None, context: PhraseContext) -> Pattern:
    """Keep every nth day, week, month or year, counted from the first run that the rest allows."""
    day = local(_first_run(pattern, first, context), context.tz).date()
    if cycle.unit == "quarter":
        cycle = Span(cycle.n * 3, "month")
    return replace(pattern, days=replace(pattern.days, cycle=Cycle.through(day, int(cycle.n), cycle.unit)))


def _with_stride(pattern: Pattern, stride: int, context: PhraseContext) -> Pattern:
    """Keep every nth of the days, counted from the first run."""
    days = pattern.days
    if context.phrase.periods or replace(days, first=None, last=None, calendar=None) != Days(
        weekdays=days.weekdays
    ):
        raise context.clash()
    if len(days.weekdays) > 1 and days.weekdays != weekday_picks(range(5)):
        raise context.clash()
    first = local(_first_run(pattern, days.first, context), context.tz).date()
    return replace(pattern, days=replace(days, first=first, stride=stride))


def _with_limit(pattern: Pattern, limit: Span, context: PhraseContext) -> Pattern:
    """End the pattern after so many runs, or so long after the day of its first run."""
    days = pattern.days
    if days.last:
        raise context.clash()
    start = _first_run(pattern, days.first, context)
    first = local(start, context.tz).date()
    if limit.unit != "run":
        return replace(pattern, days=replace(days, last=add_span(first, limit) - timedelta(1)))
    if limit.n > _MAX_RUNS:
        raise Refusal("schedule.too_many_runs", n=_MAX_RUNS)
    runs = 0
    for ordinal in islice(days.since(first.toordinal()), _MAX_RUNS):
        day = date.fromordinal(ordinal)
        day_start = max(start, instant(day, 0, context.tz))
        runs += pattern.between(day_start - 1, instant(day, DAY, context.tz) - 1, context.tz)[0]
        if runs == limit.n:
            return replace(pattern, days=replace(days, last=day))
        if runs > limit.n:
            raise Refusal("schedule.limit_within_day")
    raise context.clash()
