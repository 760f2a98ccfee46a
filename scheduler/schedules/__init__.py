"""Text to `Schedule`. Pure: nothing here reads a clock or a database. Times are seconds since the epoch."""

from scheduler.schedules.parsing import parse
from scheduler.schedules.retime import with_time
from scheduler.schedules.schedule import Schedule
from scheduler.schedules.stamps import interval_text
from scheduler.schedules.workdays import Calendar

__all__ = ["Calendar", "Schedule", "interval_text", "parse", "with_time"]
