"""Text to `Schedule`. Pure: nothing here reads a clock or a database. Times are seconds since the epoch."""

from scheduler.schedules.changes import fingerprint, may_have_been_accepted, reading_changed
from scheduler.schedules.parsing import parse
from scheduler.schedules.retime import with_time
from scheduler.schedules.schedule import Schedule
from scheduler.schedules.stamps import interval_text
from scheduler.schedules.workdays import Calendar

__all__ = [
    "Calendar",
    "Schedule",
    "fingerprint",
    "interval_text",
    "may_have_been_accepted",
    "parse",
    "reading_changed",
    "with_time",
]
