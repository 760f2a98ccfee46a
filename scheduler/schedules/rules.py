"""The three ways in which times fall due: a pattern on the wall clock, an elapsed interval, and once."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import floor

from scheduler.schedules.days import LAST_YEAR, Days
from scheduler.schedules.zones import DAY, EPOCH, YEAR, offset_period_at

END = (LAST_YEAR + 1 - 1970) * 31556952  # nothing is due after this
_MINUTES = tuple(range(1440))


@lru_cache(maxsize=1024)
def _shared(minutes: tuple[int, ...]) -> tuple[int, ...]:
    """Return an equal tuple that schedules share. With numbers of its own, a whole day takes 50 KB."""
    return tuple(_MINUTES[minute] for minute in minutes)


@dataclass(frozen=True)
class Times:
    """Times of day, in order: each of these minutes of the day, at each of these seconds."""

    minutes: tuple[int, ...]
    seconds: tuple[int, ...] = (0,)

    def __post_init__(self) -> None:
        object.__setattr__(self, "minutes", _shared(self.minutes))

    @staticmethod
    def of(seconds: Iterable[int]) -> "Times | None":
        """Return these seconds of the day as `Times`, or None if their seconds differ between minutes."""
        wanted = set(seconds)
        times = Times(tuple(sorted({s // 60 for s in wanted})), tuple(sorted({s % 60 for s in wanted})))
        return times if len(times) == len(wanted) else None

    def __len__(self) -> int:
        return len(self.minutes) * len(self.seconds)

    def __getitem__(self, index: int) -> int:
        minute, second = divmod(index, len(self.seconds))
        return self.minutes[minute] * 60 + self.seconds[second]

    def before(self, second: int) -> int:
        """Return how many of the times come before this second of the day."""
        minute, second = divmod(second, 60)
        index = bisect_left(self.minutes, minute)
        within = self.minutes[index : index + 1] == (minute,)
        return index * len(self.seconds) + (bisect_left(self.seconds, second) if within else 0)

    def shortest_gap(self) -> int | None:
        gaps = [b - a for a, b in pairwise(self.seconds)]
        gaps += [(b - a) * 60 - self.seconds[-1] + self.seconds[0] for a, b in pairwise(self.minutes)]
        return min(gaps, default=None)


DayOfRuns = tuple[int, range]
"""Due times within one day: `base + times[i]` for each i in the range."""


@dataclass(frozen=True)
class Pattern:
    """Times of day on certain days.

    When the clocks change, a `fixed` time runs once: at its first pass, or right after the jump over it.
    Other times run whenever the clocks show them.
    """

    days: Days
    times: Times
    fixed: bool = True

    def next(self, after: float, tz: str) -> float | None:
        for base, indexes in self._runs(floor(after) + 1, END, tz):
            return float(base + self.times[indexes[0]])
        return None

    def between(self, start: float, end: float, tz: str) -> tuple[int, float | None]:
        count, last = 0, None
        for base, indexes in self._runs(floor(start) + 1, floor(end) + 1, tz):
            count, last = count + len(indexes), float(base + self.times[indexes[-1]])
        return count, last

    def shortest_gap(self, after: float, tz: str) -> float | None:
        """Return the least time between two runs on the wall clock, which daylight saving leaves alone."""
        days = self.days.since(floor(after) // DAY + EPOCH - 1)
        gaps, limit = [self.times.shortest_gap()], after + 9 * YEAR
        for a, b in pairwise(days):
            gaps.append((b - a) * DAY - self.times[len(self.times) - 1] + self.times[0])
            if b - a == 1 or (b - EPOCH) * DAY > limit:
                break
        return min((float(gap) for gap in gaps if gap), default=None)

    def runs_by_wall_time(self, start: int, end: int) -> Iterator[DayOfRuns]:
        """Yield the runs whose wall times lie in [start, end)."""
        for day in self.days.since(start // DAY + EPOCH):
            midnight = (day - EPOCH) * DAY
            if midnight >= end:
                return
            if indexes := range(self.times.before(start - midnight), self.times.before(end - midnight)):
                yield midnight, indexes

    def _runs(self, at: int, end: int, tz: str) -> Iterator[DayOfRuns]:
        """Yield the runs in [at, end), going through the zone's periods of one offset in turn.

        Where a period begins with the clocks going back, fixed times skip the repeated part. Where it begins
        with a jump forward, the fixed times that were jumped over run once, at the jump.
        """
        while at < min(end, END):
            start, stop, offset, jump = offset_period_at(at, tz)
            if self.fixed and jump < 0:
                at = max(at, start - jump)
            elif self.fixed and jump > 0 and at == start:
                if any(self.runs_by_wall_time(start + offset - jump, start + offset + 1)):
                    yield start - self.times[0], range(1)
                at += 1
            for midnight, indexes in self.runs_by_wall_time(at + offset, min(stop, end) + offset):
                yield midnight - offset, indexes
            day = next(self.days.since(stop // DAY + EPOCH - 2), None)
            if day is None:
                return
            at = max(at, stop, (day - EPOCH - 1) * DAY)


@dataclass(frozen=True)
class Interval:
    """Runs at `start` and each `period` after it. Both are in milliseconds, to keep the arithmetic exact."""

    period: int
    start: int

    @staticmethod
    def through(start: float, seconds: float, anchor: float) -> "Interval":
        """Return the interval with a run at `start`.

        Of a start that has passed only the phase is kept, so that equal intervals compare equal.
        """
        period, first = round(seconds * 1000), round(start * 1000)
        return Interval(period, first if start > anchor else first % period)

    def origin(self, anchor: float) -> float:
        """Return a due time to count from: the last one by the anchor, else the first of all."""
        return self._due(max(0, self._passed(anchor) - 1))

    def next(self, after: float, tz: str) -> float | None:
        due = self._due(self._passed(after))
        return due if due < END else None

    def between(self, start: float, end: float, tz: str) -> tuple[int, float | None]:
        passed = self._passed(end)
        count = passed - self._passed(start)
        return (count, self._due(passed - 1)) if count > 0 else (0, None)

    def shortest_gap(self, after: float, tz: str) -> float | None:
        return self.period / 1000

    def _due(self, index: int) -> float:
        return (self.start + index * self.period) / 1000

    def _passed(self, at: float) -> int:
        """Return how many due times there are up to and including this instant."""
        count = (round(at * 1000) - self.start) // self.period
        if self._due(count) <= at:
            count += 1
        return max(0, count)


@dataclass(frozen=True)
class Once:
    at: float

    def next(self, after: float, tz: str) -> float | None:
        return self.at if self.at > after else None

    def between(self, start: float, end: float, tz: str) -> tuple[int, float | None]:
        return (1, self.at) if start < self.at <= end else (0, None)

    def shortest_gap(self, after: float, tz: str) -> float | None:
        return None


Rule = Pattern | Interval | Once
