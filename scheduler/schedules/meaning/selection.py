"""The days that a phrase selects, and its first and last day."""

from datetime import date, timedelta

from scheduler.reasons import Refusal
from scheduler.schedules.days import (
    CALENDAR_KINDS,
    EVERY_WEEKDAY,
    WEEKDAYS,
    DateRange,
    Days,
    Pick,
    weekday_picks,
)
from scheduler.schedules.meaning.context import PhraseContext, add_span, period_of
from scheduler.schedules.phrase import NamedDay, Span

# How many days of a kind every month is taken to have. Of any other kind it has 4.
_SURE_IN_A_MONTH = {"day": 31, "weekday": 20, "workday": 15, "trading": 14}


def selected_days(context: PhraseContext) -> Days:
    """Return the phrase's tests on days, in the form that a cron line with the same days would give."""
    phrase = context.phrase
    weekdays, without = _weekdays_and_exceptions(context)
    dates = frozenset(phrase.dates)
    if dates and not weekdays and all(pick.kind in WEEKDAYS for pick in dates):
        dates, weekdays = frozenset(), dates  # cron has "the 2nd Tuesday" in its weekday field
    needs_calendar = any(pick.kind in CALENDAR_KINDS for pick in dates | weekdays | without)
    return Days(
        dates=dates,
        weekdays=frozenset() if weekdays >= EVERY_WEEKDAY else weekdays,
        without=without,
        skipped=_skipped(context),
        lunar=frozenset(phrase.lunar),
        months=frozenset(phrase.months) or _months_at_edge_of_period(context),
        years=frozenset(phrase.years),
        calendar=context.calendar if needs_calendar else None,
    )


def _weekdays_and_exceptions(context: PhraseContext) -> tuple[frozenset[Pick], frozenset[Pick]]:
    weekdays, without = frozenset(context.phrase.weekdays), frozenset(context.phrase.without)
    if Pick("holiday") in without and weekdays & weekday_picks((5, 6)):
        raise context.clash()  # a weekend is a day off, so next to nothing would be left
    if without and without <= EVERY_WEEKDAY and weekdays <= EVERY_WEEKDAY:
        remaining = (weekdays or EVERY_WEEKDAY) - without
        if not remaining:
            raise context.clash()
        return remaining, frozenset()
    if not weekdays and without == {Pick("holiday")}:
        return frozenset([Pick("workday")]), frozenset()
    return weekdays, without


def _months_at_edge_of_period(context: PhraseContext) -> frozenset[int]:
    """Return the months for a day counted in a quarter or year: the first day is in its first month."""
    phrase = context.phrase
    units = {*phrase.periods, phrase.shift.unit if phrase.shift else ""}
    if not phrase.dates or "month" in units or units.isdisjoint(("quarter", "year")):
        return frozenset()
    if any(abs(pick.nth) > _SURE_IN_A_MONTH.get(pick.kind, 4) for pick in phrase.dates):
        raise Refusal("schedule.which_nth")
    from_the_end = {pick.nth < 0 for pick in phrase.dates}
    if len(from_the_end) > 1:
        raise Refusal("schedule.two_schedules")
    size = 3 if "quarter" in units else 12
    return frozenset(range(size if True in from_the_end else 1, 13, size))


def _skipped(context: PhraseContext) -> frozenset[DateRange]:
    """Return the dates that are left out. One that is named with no year is left out every year."""
    ranges = {DateRange((0, month, 1), (0, month, 31)) for month in context.phrase.without_months}
    for first, last in context.phrase.without_days:
        if first.year or first.ahead or last.year:
            start = _date_of(context, first, context.today)
            end = _date_of(context, last, start)
            if end < start:
                raise context.clash()
            ranges.add(DateRange((start.year, start.month, start.day), (end.year, end.month, end.day)))
        else:
            start, end = _date_of(context, first, context.today), _date_of(context, last, context.today)
            ranges.add(DateRange((0, start.month, start.day), (0, end.month, end.day)))
    return frozenset(ranges)


def bounds(context: PhraseContext) -> tuple[date | None, date | None]:
    """Return the first and the last day, where the phrase gives them."""
    phrase, today = context.phrase, context.today
    if phrase.shift:
        if phrase.first or phrase.last:
            raise context.clash()
        return period_of(today, phrase.shift)
    if not phrase.last:
        return _date_of(context, phrase.first, today) if phrase.first else None, None
    if not phrase.first:
        return None, _date_of(context, phrase.last, today)
    if phrase.first.month and not (phrase.first.year or phrase.first.period or phrase.last.year):
        # A range that has begun is this year's.
        last = _date_of(context, phrase.last, today)
        return _date_of(context, phrase.first, add_span(last, Span(-1, "year")) + timedelta(1)), last
    first = _date_of(context, phrase.first, today)
    return first, _date_of(context, phrase.last, first)


def _date_of(context: PhraseContext, named: NamedDay, since: date) -> date:
    """Return the date of a named day. With no year or period, it is the first such day from `since` on."""
    if named.ahead:
        return add_span(context.today, named.ahead)
    if named.weekday and named.period and not named.period.unit:  # next Monday
        day = _date_of(context, NamedDay(weekday=named.weekday), context.today + timedelta(1))
        if day <= period_of(context.today, Span(0, "week"))[1]:
            raise Refusal("schedule.which_week", this=str(day), following=str(day + timedelta(7)))
        return day
    if named.period:
        since, end = period_of(context.today, named.period)
        if named.day == -1 and not named.month:
            return end
        if not named.month and not named.weekday and named.day in (None, 1):
            return since
    elif named.year:
        since = date(named.year, 1, 1)
    elif named.month and named.day is None:
        since = since.replace(day=1)  # "from June", said in June
    days = Days(
        dates=frozenset([Pick("day", named.day or 0)]),
        weekdays=frozenset([Pick(named.weekday)] if named.weekday and not named.month else []),
        months=frozenset([named.month] if named.month else []),
        years=frozenset([named.year] if named.year else []),
        last=end if named.period else None,
    )
    found = days.first_since(since)
    if found is None:
        raise context.never()
    if named.weekday and WEEKDAYS[found.weekday()] != named.weekday:
        raise context.clash()
    return found
