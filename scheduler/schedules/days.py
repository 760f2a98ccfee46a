"""Which days a schedule runs on. Days are `date.toordinal()` numbers; weekdays count from Monday, 0."""

from bisect import bisect_left
from calendar import monthrange
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property, lru_cache
from typing import NamedTuple

from scheduler.schedules.lunar import LunarDate, gregorian_days
from scheduler.schedules.workdays import Calendar

WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = tuple(name[:3].lower() for name in WEEKDAY_NAMES)
MONTHS = tuple(name[:3].lower() for name in MONTH_NAMES)
CALENDAR_KINDS = ("workday", "holiday", "trading", "non_trading")
LAST_YEAR = 2199
_SEARCH_YEARS = 41  # the longest wait for 29 February to fall on a given weekday


class Pick(NamedTuple):
    """The nth day of a kind in a month. 0 is each of them, -1 the last.

    Kinds: `day`, one of WEEKDAYS, `weekday` (Monday to Friday), one of CALENDAR_KINDS,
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
        """Return the cycle that includes this day."""
        days = day.toordinal() - 1
        numbers = {"day": days, "week": days // 7, "month": day.year * 12 + day.month, "year": day.year}
        return Cycle(unit, every, numbers[unit] % every)

    def includes(self, day: date) -> bool:
        return self == self.through(day, self.every, self.unit)


class DateRange(NamedTuple):
    """Dates from one (year, month, day) to another. With the year 0, they come every year."""

    first: tuple[int, int, int]
    last: tuple[int, int, int]

    @property
    def is_whole_month(self) -> bool:
        month = self.first[1]
        return self == ((0, month, 1), (0, month, 31))

    def includes(self, day: date) -> bool:
        key = (day.year if self.first[0] else 0, day.month, day.day)
        if self.first <= self.last:
            return self.first <= key <= self.last
        return key >= self.first or key <= self.last


@dataclass(frozen=True)
class Days:
    """The tests that a day has to pass, all of them, for a schedule to run on it. An empty set is no test."""

    dates: frozenset[Pick] = frozenset()
    weekdays: frozenset[Pick] = frozenset()
    either: bool = False  # cron's rule: one of the two tests above is enough
    without: frozenset[Pick] = frozenset()
    skipped: frozenset[DateRange] = frozenset()
    lunar: frozenset[LunarDate] = frozenset()
    months: frozenset[int] = frozenset()
    years: frozenset[int] = frozenset()
    cycle: Cycle | None = None
    stride: int = 1  # of the days that pass the other tests, every nth from `first` on
    first: date | None = None
    last: date | None = None
    calendar: Calendar | None = None  # only where a pick needs it

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """The hash, worked out once, since each search for a next run looks these days up in a cache."""
        return hash(
            (self.dates, self.weekdays, self.without, self.lunar, self.months, self.cycle, self.first)
        )

    def since(self, ordinal: int) -> Iterator[int]:
        """Yield the days from this one on."""
        start = max(date.fromordinal(ordinal), self.first or date.min)
        end = min(max(self.years, default=start.year + _SEARCH_YEARS), LAST_YEAR)
        for year in range(start.year, end + 1):
            if self.years and year not in self.years:
                continue
            for month in range(start.month if year == start.year else 1, 13):
                if self.last and (year, month) > (self.last.year, self.last.month):
                    return
                if not self.months or month in self.months:
                    days = _in_month(self, year, month)
                    yield from days[bisect_left(days, ordinal) :]

    def first_since(self, start: date) -> date | None:
        ordinal = next(self.since(start.toordinal()), None)
        return None if ordinal is None else date.fromordinal(ordinal)

    def shifted(self, by: int) -> "Days | None":
        """Return each of these days moved by so many days, or None if that cannot be said as a rule."""
        if not by:
            return self
        if self.cycle or self.calendar or self.without or self.skipped or self.lunar or self.stride > 1:
            return None
        if not self.weekdays <= EVERY_WEEKDAY:
            return None
        # A date can be moved only if every month has it, before and after.
        dates = {pick.nth + by for pick in self.dates}
        if any(pick.kind != "day" or not 0 < abs(pick.nth) <= 28 for pick in self.dates):
            return None
        if any(abs(n) > 28 for n in dates) or (dates and abs(by) > 1):
            return None
        may_change_month = not dates or 0 in dates or self.either
        if may_change_month and (self.months or self.years):
            return None
        return replace(
            self,
            dates=frozenset(Pick("day", n or by) for n in dates),  # the day before the 1st is the last
            weekdays=weekday_picks(WEEKDAYS.index(pick.kind) + by for pick in self.weekdays),
            first=self.first + timedelta(by) if self.first else None,
            last=self.last + timedelta(by) if self.last else None,
        )


def as_ranges(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """Return the numbers in order as (first, last), with three or more in a row as one pair."""
    rows: list[list[int]] = []
    for n in sorted(numbers):
        if rows and rows[-1][-1] == n - 1:
            rows[-1].append(n)
        else:
            rows.append([n])
    ranges = []
    for row in rows:
        if len(row) >= 3:
            ranges.append((row[0], row[-1]))
        else:
            ranges += [(n, n) for n in row]
    return ranges


def weekday_picks(weekdays: Iterable[int]) -> frozenset[Pick]:
    return frozenset(Pick(WEEKDAYS[n % 7]) for n in weekdays)


EVERY_DATE = frozenset(Pick("day", n) for n in range(1, 32))
EVERY_WEEKDAY = weekday_picks(range(7))


@lru_cache(maxsize=8192)
def _in_month(days: Days, year: int, month: int) -> tuple[int, ...]:
    """Return the days of a month that pass every test."""
    if days.stride > 1:
        return _strided(days, year, month)
    whole = [date(year, month, n + 1) for n in range(monthrange(year, month)[1])]

    def picked(picks: frozenset[Pick]) -> set[date]:
        return {day for pick in picks for day in _picked(pick, whole, days.calendar or Calendar())}

    found = set(whole)
    if days.either:
        found = picked(days.dates) | picked(days.weekdays)
    else:
        for picks in (days.dates, days.weekdays):
            if picks:
                found &= picked(picks)
    if days.lunar:
        found &= gregorian_days(days.lunar, year)
    if found:
        found -= picked(days.without)
    return tuple(
        day.toordinal()
        for day in sorted(found)
        if (days.first or day) <= day <= (days.last or day)
        and (days.cycle is None or days.cycle.includes(day))
        and not any(skipped.includes(day) for skipped in days.skipped)
    )


def _strided(days: Days, year: int, month: int) -> tuple[int, ...]:
    """Return the days of a month that are every nth of those that pass the other tests."""
    every_one = replace(days, stride=1)
    first_year = days.first.year if days.first else year
    earlier = sum(_count_in_year(every_one, each) for each in range(first_year, year))
    earlier += sum(len(_in_month(every_one, year, each)) for each in range(1, month))
    return _in_month(every_one, year, month)[-earlier % days.stride :: days.stride]


@lru_cache(maxsize=1024)
def _count_in_year(days: Days, year: int) -> int:
    return sum(len(_in_month(days, year, month)) for month in range(1, 13))


def _picked(pick: Pick, month: list[date], calendar: Calendar) -> list[date]:
    """Return the days of a month that a pick stands for."""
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
        case "trading" | "non_trading":
            found = [day for day in month if calendar.is_trading_day(day) == (pick.kind == "trading")]
        case name:
            found = month[(WEEKDAYS.index(name) - month[0].weekday()) % 7 :: 7]
    if pick.nth == 0:
        return found
    if abs(pick.nth) > len(found):
        return []
    return [found[pick.nth - 1 if pick.nth > 0 else pick.nth]]
