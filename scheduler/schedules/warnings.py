"""Warnings about what a rule will do in the year ahead."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, datetime

from scheduler.reasons import Reason, make_reason
from scheduler.schedules.days import WEEKDAYS, Days
from scheduler.schedules.describe import clock
from scheduler.schedules.rules import Pattern
from scheduler.schedules.zones import DAY, YEAR, changes, local

CALENDAR_NOTICE = 30 * DAY  # the next year's holidays are announced by early December


def warnings_for(pattern: Pattern, tz: str, now: float) -> Iterator[Reason]:
    yield from _missing_days(pattern.days)
    if any(lunar.day == 30 for lunar in pattern.days.lunar):
        yield make_reason("schedule.short_lunar_months")
    yield from _clock_changes(pattern, tz, now)
    if calendar := pattern.days.calendar:
        ahead = max(now + CALENDAR_NOTICE, pattern.next(now, tz) or now)
        for year in sorted({local(now, tz).year, local(ahead, tz).year}):
            if not calendar.knows(year):
                yield make_reason("schedule.no_calendar", year=year)


def _missing_days(days: Days) -> Iterator[Reason]:
    shortest = min(monthrange(2001, month)[1] for month in days.months or range(1, 13))
    missing = sorted(pick.nth for pick in days.dates if pick.kind in ("day", "near") and pick.nth > shortest)
    if missing == [29] and days.months == {2}:
        yield make_reason("schedule.leap_day")
    elif missing and len(days.dates) < 8:  # a long list or a step is not about any one day
        yield make_reason("schedule.short_months", days=missing)
    if any(pick.kind in WEEKDAYS and abs(pick.nth) == 5 for pick in days.dates | days.weekdays):
        yield make_reason("schedule.fifth")


def _clock_changes(pattern: Pattern, tz: str, now: float) -> Iterator[Reason]:
    if not pattern.fixed and len({minute // 60 for minute in pattern.times.minutes}) == 24:
        return  # it keeps to elapsed time, which is what its writer expects
    for start, _, offset, jump in changes(tz, now, now + YEAR):
        low, high = sorted((start + offset, start + offset - jump))
        for midnight, indexes in pattern.runs_by_wall_time(low, high):
            if pattern.fixed:
                code = "schedule.skipped_time" if jump > 0 else "schedule.repeated_time"
            else:
                code = "schedule.lost_time" if jump > 0 else "schedule.doubled_time"
            day = datetime.fromtimestamp(midnight, UTC).date()
            yield make_reason(
                code, day=str(day), time=clock(pattern.times[indexes[0]]), instead=clock(high % DAY)
            )
