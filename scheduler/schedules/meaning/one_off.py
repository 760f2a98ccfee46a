"""The rule for a phrase that does not repeat: one moment, or a few runs on the days that it names."""

from dataclasses import replace
from datetime import date, timedelta
from math import ceil

from scheduler.reasons import Refusal, make_reason
from scheduler.schedules.days import EVERY_WEEKDAY, Days, weekday_picks
from scheduler.schedules.meaning.context import PhraseContext, add_span, period_of
from scheduler.schedules.meaning.pattern import keeps_to_the_clock, pattern_on
from scheduler.schedules.meaning.selection import selected_days
from scheduler.schedules.phrase import Span
from scheduler.schedules.rules import Once, Rule
from scheduler.schedules.zones import DAY, instant, second_of_day

_THIS_WEEK = Span(0, "week")


def one_off_rule(context: PhraseContext) -> Rule:
    phrase, delay = context.phrase, context.phrase.delay
    days = selected_days(context)
    names_other_days = (
        phrase.shift or phrase.periods or phrase.first or phrase.last or days.dates or days.months
    )
    if phrase.limit or phrase.stride or (delay and names_other_days):
        raise context.clash()
    if not (phrase.times or context.step):
        if not delay or days != Days() or phrase.delay_names_a_day:
            raise Refusal("schedule.needs_time")
        return _after_delay(delay, context)
    if delay and delay.unit == "second":
        raise context.clash()
    if context.step and not phrase.windows and not keeps_to_the_clock(context.step):
        raise Refusal("schedule.needs_hours")
    if delay:
        first = last = add_span(context.today, delay)
    else:
        first, last = _days_spoken_of(days, context)
    return _rule_between(days, first, last, context)


def _after_delay(delay: Span, context: PhraseContext) -> Once:
    if delay.unit == "second":
        return Once(float(ceil(context.anchor + delay.n)))
    second = second_of_day(context.now)
    return Once(float(instant(add_span(context.today, delay), second, context.tz)))


def _rule_between(days: Days, first: date, last: date, context: PhraseContext) -> Rule:
    """Return the simplest rule that runs on those of the days that lie from `first` to `last`."""
    phrase = context.phrase
    names_a_day = phrase.delay is not None or days != Days()
    matching = list(replace(days, first=first, last=last).since(first.toordinal()))
    if not matching:
        raise context.never()
    first, last = date.fromordinal(matching[0]), date.fromordinal(matching[-1])
    if len(matching) == (last - first).days + 1:
        days = Days()
    if phrase.says_midnight and phrase.times == [0] and names_a_day:
        if first != context.today:
            raise Refusal("schedule.which_midnight")
        first = last = first + timedelta(1)
    if len(phrase.times) == 1 and first == last and not context.step:
        return Once(float(instant(first, phrase.times[0], context.tz)))
    return pattern_on(replace(days, first=first, last=last), context)


def _days_spoken_of(days: Days, context: PhraseContext) -> tuple[date, date]:
    """Return the first and last day of the soonest day, week, month or year that the phrase can mean."""
    phrase, shift = context.phrase, context.phrase.shift
    if shift and shift.unit:
        return period_of(context.today, shift)
    if not shift and not days.years:
        context.notes.append(make_reason("schedule.only_once"))
    if days.months and not (days.dates or days.weekdays):
        raise Refusal("schedule.needs_day")
    day = _soonest_day(days, context)
    is_named_weekday = not days.calendar and days.weekdays != weekday_picks(range(5))
    is_still_this_week = day <= period_of(context.today, _THIS_WEEK)[1]
    if shift and shift.n and is_named_weekday and (shift.n > 1 or is_still_this_week):
        raise Refusal("schedule.which_week", this=str(day), following=str(day + timedelta(7)))
    if len(days.years) > 1:
        return day, date(max(days.years), 12, 31)
    if len(days.months) > 1:
        return day, add_span(day, Span(1, "year")) - timedelta(1)
    if len(days.lunar) > 1:  # each of them once
        each_once = (replace(days, lunar=frozenset([lunar])).first_since(day) for lunar in days.lunar)
        return day, max(found or day for found in each_once)
    if len(phrase.dates) > 1:
        return day, add_span(day, Span(1, "month")) - timedelta(1)
    if len(days.weekdays) > 1 and days.weekdays <= EVERY_WEEKDAY and not phrase.any_weekday:
        return day, _end_of_listed_weekdays(day, days)
    return day, day


def _end_of_listed_weekdays(first: date, days: Days) -> date:
    """Return the Sunday that ends `this Thursday and Friday`. Refuses a list that one week does not hold."""
    is_weekend = days.weekdays == weekday_picks((5, 6))
    if not is_weekend and days.weekdays & weekday_picks(range(first.weekday())):
        raise Refusal("schedule.two_schedules")
    return period_of(first, _THIS_WEEK)[1]


def _soonest_day(days: Days, context: PhraseContext) -> date:
    phrase, start = context.phrase, context.today
    says_next = phrase.shift is not None and phrase.shift.n > 0
    has_passed_today = instant(start, max(phrase.times, default=DAY), context.tz) <= context.anchor
    if days.years:
        start = date(min(days.years), 1, 1)
    elif says_next or has_passed_today:
        start += timedelta(1)
    if days.dates and days.months:
        # "Friday, March 5" is the next March 5, which has to be a Friday; not the next one that is.
        days = replace(days, weekdays=frozenset())
    day = days.first_since(start)
    if day is None:
        raise context.never()
    return day
