"""A zone as stretches of one offset. A wall time is an instant plus the offset that holds at it."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler.reasons import Refusal

DAY = 86400
YEAR = 366 * DAY
EPOCH = date(1970, 1, 1).toordinal()


class Stretch(NamedTuple):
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


def offset_at(at: float, tz: str) -> int:
    return int((local(at, tz).utcoffset() or timedelta()).total_seconds())


def stretch_at(at: int, tz: str) -> Stretch:
    return next(stretch for stretch in _stretches(tz, at // YEAR) if at < stretch.end)


def changes(tz: str, start: float, end: float) -> Iterator[Stretch]:
    """The stretches that begin with a change of the clocks in (start, end]."""
    at = stretch_at(int(start), tz).end
    while at <= end:
        stretch = stretch_at(at, tz)
        if stretch.jump and stretch.start == at:
            yield stretch
        at = stretch.end


def instant(day: date, second: int, tz: str) -> int:
    """When the clocks first show this time, or jump over it."""
    wall = (day.toordinal() - EPOCH) * DAY + second
    stretch = stretch_at(wall - DAY, tz)
    while wall - stretch.offset >= stretch.end:
        stretch = stretch_at(stretch.end, tz)
    return max(wall - stretch.offset, stretch.start)


@lru_cache(maxsize=2048)
def _stretches(tz: str, block: int) -> tuple[Stretch, ...]:
    """zoneinfo does not list its changes, so try each day and bisect. Starts early, to see a recent jump."""
    found = []
    start, end = block * YEAR - 2 * DAY, (block + 1) * YEAR
    offset, jump = offset_at(start, tz), 0
    for high in range(start + DAY, end + 1, DAY):
        if (new := offset_at(high, tz)) != offset:
            low = high - DAY
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset_at(middle, tz) == offset else (low, middle)
            found.append(Stretch(start, high, offset, jump))
            start, offset, jump = high, new, new - offset
    return (*found, Stretch(start, end, offset, jump))
