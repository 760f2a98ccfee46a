"""A zone as periods with one offset from UTC. A wall time is an instant plus the offset that holds at it."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler.reasons import Refusal

DAY = 86400
YEAR = 366 * DAY
EPOCH = date(1970, 1, 1).toordinal()


class OffsetPeriod(NamedTuple):
    start: int
    end: int
    offset: int
    jump: int  # how far the clocks moved at `start`: positive skips wall times, negative repeats them


@lru_cache(maxsize=256)
def zone(tz: str) -> ZoneInfo:
    try:
        return ZoneInfo(tz)
    except (KeyError, ValueError, OSError):
        raise Refusal("schedule.zone", tz=tz[:60]) from None


def local(at: float, tz: str) -> datetime:
    return datetime.fromtimestamp(at, zone(tz))


def second_of_day(clock: datetime | time) -> int:
    """Return the time that the clocks show, in whole seconds since midnight."""
    return clock.hour * 3600 + clock.minute * 60 + clock.second


def offset_at(at: float, tz: str) -> int:
    return int((local(at, tz).utcoffset() or timedelta()).total_seconds())


def offset_period_at(at: int, tz: str) -> OffsetPeriod:
    """Return the period that an instant lies in."""
    periods = _offset_periods(tz, at // YEAR)
    for period in periods:
        if at < period.end:
            return period
    return periods[-1]


def changes(tz: str, start: float, end: float) -> Iterator[OffsetPeriod]:
    """Yield the periods that begin with a change of the clocks in (start, end]."""
    at = offset_period_at(int(start), tz).end
    while at <= end:
        period = offset_period_at(at, tz)
        if period.jump and period.start == at:
            yield period
        at = period.end


def instant(day: date, second: int, tz: str) -> int:
    """Return the instant at which the clocks first show this second of this day, or jump over it."""
    wall = (day.toordinal() - EPOCH) * DAY + second
    period = offset_period_at(wall - DAY, tz)
    while wall - period.offset >= period.end:
        period = offset_period_at(period.end, tz)
    return max(wall - period.offset, period.start)


@lru_cache(maxsize=2048)
def _offset_periods(tz: str, block: int) -> tuple[OffsetPeriod, ...]:
    """Return the periods of the nth block of 366 days since the epoch.

    zoneinfo does not list its changes, so this tries each day and bisects. It starts two days early, to see a
    jump just before the block.
    """
    found = []
    start, end = block * YEAR - 2 * DAY, (block + 1) * YEAR
    offset, jump = offset_at(start, tz), 0
    for high in range(start + DAY, end + 1, DAY):
        if (new := offset_at(high, tz)) != offset:
            low = high - DAY
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset_at(middle, tz) == offset else (low, middle)
            found.append(OffsetPeriod(start, high, offset, jump))
            start, offset, jump = high, new, new - offset
    return (*found, OffsetPeriod(start, end, offset, jump))
