"""China's statutory calendar, with the weekends that are worked in exchange for holidays (调休)."""

from dataclasses import dataclass
from datetime import date
from functools import cache


@cache
def _statutory(year: int) -> tuple[frozenset[date], frozenset[date]]:
    """Return the year's worked weekends and its holidays."""
    import holidays  # slow to import, and most schedules never get here

    china = holidays.country_holidays("CN", years=year)
    return frozenset(day for day in china.weekend_workdays if day.year == year), frozenset(china)


@dataclass(frozen=True)
class Calendar:
    """Tells working days from days off. The fields are the owner's dates, which win over statutory ones."""

    workdays: frozenset[date] = frozenset()
    holidays: frozenset[date] = frozenset()

    def is_workday(self, day: date) -> bool:
        if day in self.workdays or day in self.holidays:
            return day in self.workdays
        worked, off = _statutory(day.year)
        return day in worked or (day.weekday() < 5 and day not in off)

    def is_trading_day(self, day: date) -> bool:
        """Whether China's stock exchanges are open. They stay shut on a worked weekend."""
        return day.weekday() < 5 and self.is_workday(day)

    def knows(self, year: int) -> bool:
        """Whether the year's days are known rather than guessed. Only a known year has worked weekends."""
        return any(day.year == year and day.weekday() >= 5 for day in self.workdays | _statutory(year)[0])
