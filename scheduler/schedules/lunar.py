"""Dates of the Chinese lunar calendar (农历). The `tyme4py` library works out when its months begin."""

from datetime import date, timedelta
from functools import cache, lru_cache
from typing import NamedTuple


class LunarDate(NamedTuple):
    month: int  # 0 is every month, leap months included
    day: int  # -1 is the month's last


@cache
def _months(year: int) -> tuple[tuple[int, date, int], ...]:
    """Return the number, first day and length of each month of a lunar year. A leap month is negative."""
    from tyme4py.lunar import LunarYear  # slow to import, and most schedules never get here

    months = []
    for month in LunarYear.from_year(year).get_months():
        first = month.get_first_julian_day().get_solar_day()
        first_day = date(first.get_year(), first.get_month(), first.get_day())
        months.append((month.get_month_with_leap(), first_day, month.get_day_count()))
    return tuple(months)


@lru_cache(maxsize=256)
def gregorian_days(wanted: frozenset[LunarDate], year: int) -> frozenset[date]:
    """Return the days with these lunar dates in the two lunar years that overlap a Gregorian year."""
    days = set()
    for number, first_day, length in _months(year - 1) + _months(year):
        for month, day in wanted:
            if month in (0, number) and day <= length:
                days.add(first_day + timedelta(length - 1 if day == -1 else day - 1))
    return frozenset(days)
