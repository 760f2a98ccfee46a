"""China's statutory calendar, with the weekends that are worked in exchange for holidays (调休)."""

from dataclasses import dataclass
from datetime import date
from functools import cache


@cache
def _statutory(year: int) -> tuple[frozenset[date], frozenset[date]]:
    """The year's worked weekends and its holidays."""
    import holidays  # slow to import, and most schedules never get here

    china = holidays.country_holidays("CN", years=year)
    return frozenset(day for day in china.weekend_workdays if day.year == year), frozenset(china)


@dataclass(frozen=True)
class Calendar:
    """The owner's own dates, which win over the statutory ones."""

    workdays: frozenset[date] = frozenset()
    holidays: frozenset[date] = frozenset()

    def is_workday(self, day: date) -> bool:
        if day in self.workdays or day in self.holidays:
            return day in self.workdays
        worked, off = _statutory(day.year)
        return day in worked or (day.weekday() < 5 and day not in off)

    def knows(self, year: int) -> bool:
        """False where the days are a guess. Every real year has a worked weekend; a guessed one has none."""
        return any(day.year == year and day.weekday() >= 5 for day in self.workdays | _statutory(year)[0])
