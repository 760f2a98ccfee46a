"""What a phrase says, before the date on which it was said is known."""

from dataclasses import dataclass, field
from typing import NamedTuple

from scheduler.schedules.days import Pick
from scheduler.schedules.lunar import LunarDate


class Span(NamedTuple):
    """A length of time in whole days, weeks, months, quarters or years, or else in seconds."""

    n: float
    unit: str


class NamedDay(NamedTuple):
    """One day, as far as the phrase named it."""

    year: int | None = None
    month: int | None = None
    day: int | None = None  # -1 is the last of the month, or of the period
    weekday: str | None = None
    ahead: Span | None = None  # tomorrow is 1 day ahead
    period: Span | None = None  # the week, month, quarter or year that it is in: 0 is this one, 1 the next


@dataclass
class Phrase:
    """The parts of a phrase. `grammar` fills them in, and `meaning` turns them into a rule."""

    recurring: bool = False
    periods: dict[str, int] = field(default_factory=dict)  # every 2 weeks is {"week": 2}
    step: float | None = None  # every 5 minutes, in seconds
    stride: int | None = None  # the 3 of every 3 working days
    delay: Span | None = None  # in 45 minutes; tomorrow is in 1 day
    delay_names_a_day: bool = False  # tomorrow, which unlike "in 1 day" has no time of its own
    shift: Span | None = None  # next month; with no unit, next Friday
    count: float = 1  # the 2 of twice a day
    limit: Span | None = None  # for 3 months; the unit may also be "run"

    dates: set[Pick] = field(default_factory=set)
    weekdays: set[Pick] = field(default_factory=set)
    any_weekday: bool = False  # it said "weekday", so "next weekday" is one day and not five
    lunar: set[LunarDate] = field(default_factory=set)
    months: set[int] = field(default_factory=set)
    years: set[int] = field(default_factory=set)
    first: NamedDay | None = None
    last: NamedDay | None = None

    without: set[Pick] = field(default_factory=set)
    without_months: set[int] = field(default_factory=set)
    without_days: set[tuple[NamedDay, NamedDay]] = field(default_factory=set)  # each from and to

    times: list[int] = field(default_factory=list)  # seconds of the day
    windows: list[tuple[int, int]] = field(default_factory=list)  # from 9 to 5, in seconds of the day
    minutes: set[int] = field(default_factory=set)  # past the hour
    seconds: set[int] = field(default_factory=set)  # past the minute
    says_midnight: bool = False
    part_of_day: str = ""  # one that stands apart from any time, as in "every morning on weekdays at 7"

    # Where the times stand in the text, and whether their hours could be in either half of the day.
    time_positions: list[tuple[int, int]] = field(default_factory=list)
    unsure_times: list[int] = field(default_factory=list)

    def is_timeless(self) -> bool:
        """Whether a pattern that it gives is the same whenever it is read."""
        if self.delay or self.shift or self.limit or self.without_days:
            return False
        if any(day and not day.year for day in (self.first, self.last)):
            return False
        if self.first:
            return True
        counts_from_now = self.stride or any(n > 1 for n in self.periods.values())
        return not counts_from_now and (self.recurring or self.last is not None)
