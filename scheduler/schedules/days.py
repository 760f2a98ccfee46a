"""Which days a schedule runs on. Days are `date.toordinal()` numbers; weekdays count from Monday, 0."""

from calendar import monthrange
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from scheduler.schedules.workdays import Calendar

WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = tuple(name[:3].lower() for name in WEEKDAY_NAMES)
MONTHS = tuple(name[:3].lower() for name in MONTH_NAMES)
LAST_YEAR = 2199
_SEARCH_YEARS = 41  # the longest wait for 29 February to fall on a given weekday


class Pick(NamedTuple):
    """The nth day of a kind in a month. 0 is each of them, -1 the last.

    Kinds: `day`, one of WEEKDAYS, `weekday` (Monday to Friday), `workday` and `holiday` (by the calendar),
    and `near` (the weekday nearest to day n).
    """

    kind: str
    nth: int = 0


class Cycle(NamedTuple):
    """Every nth `day`, `week`, `month` or `year`: those whose running number leaves the remainder `phase`."""

    unit: str
    every: int
    phase: int

    @staticmethod
    def through(day: date, every: int, unit: str) -> "Cycle":
        days = day.toordinal() - 1
        numbers = {"day": days, "week": days // 7, "month": day.year * 12 + day.month, "year": day.year}
        return Cycle(unit, every, numbers[unit] % every)

    def holds(self, day: date) -> bool:
        return self == self.through(day, self.every, self.unit)


@dataclass(frozen=True)
class Days:
    """A day has to pass every test. An empty set is no test."""

    dates: frozenset[Pick] = frozenset()
    weekdays: frozenset[Pick] = frozenset()
    either: bool = False  # cron's rule: one of the two tests above is enough
    without: frozenset[Pick] = frozenset()
    months: frozenset[int] = frozenset()
    years: frozenset[int] = frozenset()
    cycle: Cycle | None = None
    first: date | None = None
    last: date | None = None
    calendar: Calendar | None = None  # only where a pick needs it

    def since(self, ordinal: int) -> Iterator[int]:
        """The days from this one on."""
        start = max(date.fromordinal(ordinal), self.first or date.min)
        end = min(max(self.years, default=start.year + _SEARCH_YEARS), LAST_YEAR)
        for year in range(start.year, end + 1):
            if not self.years or year in self.years:
                for month in range(start.month if year == start.year else 1, 13):
                    if self.last and (year, month) > (self.last.year, self.last.month):
                        return
                    if not self.months or month in self.months:
                        yield from (day for day in _in_month(self, year, month) if day >= ordinal)

    def shifted(self, by: int) -> "Days | None":
        """Each of these days moved by a day or so, if that can be said as a rule."""
        if not by:
            return self
        bounded = self.months or self.years
        dates = {pick.nth + by for pick in self.dates}
        if (
            self.cycle
            or self.calendar
            or not self.weekdays <= EVERY_WEEKDAY
            or any(pick.kind != "day" or not 0 < abs(pick.nth) <= 28 for pick in self.dates)
            or any(abs(n) > 28 for n in dates)
            or (bounded and (not dates or 0 in dates or self.either))
            or (dates and abs(by) > 1)
        ):
            return None
        return replace(
            self,
            dates=frozenset(Pick("day", n or by) for n in dates),  # the day before the 1st is the last
            weekdays=each(WEEKDAYS.index(pick.kind) + by for pick in self.weekdays),
            first=self.first and self.first + timedelta(by),
            last=self.last and self.last + timedelta(by),
        )


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """Sorted numbers as (first, last), with three or more in a row as one pair."""
    found: list[list[int]] = []
    for n in sorted(numbers):
        if found and found[-1][-1] == n - 1:
            found[-1].append(n)
        else:
            found.append([n])
    return [pair for run in found for pair in ([(run[0], run[-1])] if run[2:] else [(n, n) for n in run])]


def each(weekdays: Iterable[int]) -> frozenset[Pick]:
    return frozenset(Pick(WEEKDAYS[n % 7]) for n in weekdays)


EVERY_DATE = frozenset(Pick("day", n) for n in range(1, 32))
EVERY_WEEKDAY = each(range(7))


@lru_cache(maxsize=8192)
def _in_month(days: Days, year: int, month: int) -> tuple[int, ...]:
    whole = [date(year, month, n + 1) for n in range(monthrange(year, month)[1])]
    dates, weekdays, without = (
        {day for pick in picks for day in _picked(pick, whole, days.calendar or Calendar())}
        for picks in (days.dates, days.weekdays, days.without)
    )
    tests = [dates] * bool(days.dates) + [weekdays] * bool(days.weekdays)
    return tuple(
        day.toordinal()
        for day in whole
        if (any if days.either else all)(day in test for test in tests)
        and day not in without
        and (days.cycle is None or days.cycle.holds(day))
        and (days.first or day) <= day <= (days.last or day)
    )


def _picked(pick: Pick, month: list[date], calendar: Calendar) -> list[date]:
    match pick.kind:
        case "day":
            found = month
        case "near":
            nearest = sorted((abs(day.day - pick.nth), day) for day in month if day.weekday() < 5)
            return [nearest[0][1]] if pick.nth <= len(month) else []
        case "weekday":
            found = [day for day in month if day.weekday() < 5]
        case "workday" | "holiday":
            found = [day for day in month if calendar.is_workday(day) == (pick.kind == "workday")]
        case name:
            found = month[(WEEKDAYS.index(name) - month[0].weekday()) % 7 :: 7]
    if pick.nth == 0:
        return found
    return [found[pick.nth - (pick.nth > 0)]] if abs(pick.nth) <= len(found) else []
