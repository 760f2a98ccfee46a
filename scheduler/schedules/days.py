"""Which days a schedule runs on. Days are `date.toordinal()` numbers; weekdays count from Monday, 0."""

from calendar import monthrange
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from scheduler.schedules.workdays import Calendar

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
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
    """Every nth `day`, `week` or `month`: those whose running number leaves the remainder `phase`."""

    unit: str
    every: int
    phase: int

    @staticmethod
    def number(unit: str, day: date) -> int:
        if unit == "month":
            return day.year * 12 + day.month - 1
        return (day.toordinal() - 1) // (7 if unit == "week" else 1)

    def holds(self, day: date) -> bool:
        return self.number(self.unit, day) % self.every == self.phase


@dataclass(frozen=True)
class Days:
    """A day has to pass every test. An empty set is no test."""

    dates: frozenset[Pick] = frozenset()
    weekdays: frozenset[Pick] = frozenset()
    either: bool = False  # cron's rule: one of the two tests above is enough
    months: frozenset[int] = frozenset()
    years: frozenset[int] = frozenset()
    cycle: Cycle | None = None
    first: date | None = None
    last: date | None = None
    calendar: Calendar | None = None  # only where a pick needs it

    def since(self, ordinal: int) -> Iterator[int]:
        """The days from this one on."""
        start = max(date.fromordinal(ordinal), self.first or date.min)
        end = min(
            max(self.years, default=start.year + _SEARCH_YEARS), (self.last or date.max).year, LAST_YEAR
        )
        for year in range(start.year, end + 1):
            if not self.years or year in self.years:
                for month in range(start.month if year == start.year else 1, 13):
                    if not self.months or month in self.months:
                        yield from (day for day in _in_month(self, year, month) if day >= ordinal)


def each(weekdays: Iterable[int]) -> frozenset[Pick]:
    return frozenset(Pick(WEEKDAYS[n % 7]) for n in weekdays)


EVERY_DATE = frozenset(Pick("day", n) for n in range(1, 32))
EVERY_WEEKDAY = each(range(7))


@lru_cache(maxsize=8192)
def _in_month(days: Days, year: int, month: int) -> tuple[int, ...]:
    whole = [date(year, month, n + 1) for n in range(monthrange(year, month)[1])]
    tests = [
        {day for pick in picks for day in _picked(pick, whole, days.calendar or Calendar())}
        for picks in (days.dates, days.weekdays)
        if picks
    ]
    return tuple(
        day.toordinal()
        for day in whole
        if (any if days.either else all)(day in test for test in tests)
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
