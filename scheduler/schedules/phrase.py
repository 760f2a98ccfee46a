"""What a phrase says, before the date on which it was said is known."""

from dataclasses import dataclass, field
from typing import NamedTuple

from scheduler.schedules.days import Pick


class Span(NamedTuple):
    """Whole days, weeks, months, quarters or years; any other length is in seconds."""

    n: float
    unit: str


class Day(NamedTuple):
    """One day, as far as it was named."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    ahead: int | None = None
    weekday: str | None = None


@dataclass
class Phrase:
    recurring: bool = False
    periods: dict[str, int] = field(default_factory=dict)  # every 2 weeks
    step: float | None = None  # every 5 minutes, in seconds
    delay: Span | None = None  # in 45 minutes; tomorrow is in 1 day
    shift: Span | None = None  # next month; with no unit, next Friday
    count: float = 1  # twice
    dates: set[Pick] = field(default_factory=set)
    weekdays: set[Pick] = field(default_factory=set)
    without: set[Pick] = field(default_factory=set)
    months: set[int] = field(default_factory=set)
    years: set[int] = field(default_factory=set)
    first: Day | None = None
    last: Day | None = None
    times: list[int] = field(default_factory=list)  # seconds of the day
    windows: list[tuple[int, int]] = field(default_factory=list)
    minutes: set[int] = field(default_factory=set)  # past the hour
    named_day: bool = False  # tomorrow, which unlike "in 1 day" has no time of its own
    midnight: bool = False
    part: str = ""  # of the day, with no time

    def timeless(self) -> bool:
        """Whether a pattern that it gives is the same whenever it is read."""
        if self.delay or self.shift or any(day and not day.year for day in (self.first, self.last)):
            return False
        counts = any(n > 1 for n in self.periods.values())
        return bool(self.first) or (not counts and (self.recurring or bool(self.last)))
