"""The exact forms, which programs write: ISO 8601 times, and `rate(…)` with or without a start."""

import re
from datetime import datetime
from math import floor

from scheduler.reasons import Refusal
from scheduler.schedules.cron import YEAR
from scheduler.schedules.rules import Interval
from scheduler.schedules.zones import instant, local, second_of_day

ISO = re.compile(
    r"(?:at )?([0-9]{4}-[0-9]{2}-[0-9]{2}"
    r"(?:t[0-9:.]+(?:z|[+-][0-9:]+)?| [0-9:.]+ ?(?:z|\+[0-9:]+)))"  # after a space, -10:00 would end a range
)
_RATE = re.compile(r"rate ?\( ?([0-9]{1,12}) ?([a-z]+?)s? ?\)(?: from (.+))?")
_UNITS = {"day": 86400_000, "hour": 3600_000, "minute": 60_000, "second": 1000, "millisecond": 1}


def stamp(at: float, tz: str) -> str:
    """Write an instant in ISO 8601, with the zone's offset."""
    return local(at, tz).isoformat(timespec="milliseconds" if at % 1 else "seconds").replace("+00:00", "Z")


def read_stamp(text: str, tz: str) -> float:
    """Read an ISO 8601 time. One with no offset is in `tz`."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise Refusal("schedule.iso", value=text.upper()) from None
    YEAR._replace(example="2030-01-31T09:00").number(str(moment.year))
    if moment.tzinfo:
        return moment.timestamp()
    return instant(moment.date(), second_of_day(moment), tz) + moment.microsecond / 1e6


def interval_text(seconds: float, start: float | None = None) -> str:
    """Return the text for a run every so many elapsed seconds, from `start` or else from the anchor."""
    period = round(seconds * 1000)
    unit, size = next((unit, size) for unit, size in _UNITS.items() if period % size == 0)
    text = f"rate(1 {unit})" if period == size else f"rate({period // size} {unit}s)"
    return text if start is None else f"{text} from {stamp(start, 'UTC')}"


def read_rate(text: str, tz: str, anchor: float) -> Interval:
    match = _RATE.fullmatch(text)
    if not match or (period := int(match[1]) * _UNITS.get(match[2], 0)) < 1000:
        raise Refusal("schedule.rate", value=text)
    return Interval.through(read_stamp(match[3], tz) if match[3] else floor(anchor), period / 1000, anchor)
