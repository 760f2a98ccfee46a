"""Reads one time of day, in any form that a schedule may have."""

from scheduler.reasons import Refusal
from scheduler.schedules import grammar
from scheduler.schedules.parsing import clean
from scheduler.schedules.retime import is_only_times
from scheduler.schedules.zones import DAY


def read_time_of_day(text: str) -> int | None:
    """Return the second of the day that a text names, or None if it says anything else."""
    try:
        phrase = grammar.read(clean(text).lower())
    except Refusal:
        return None
    return phrase.times[0] % DAY if is_only_times(phrase) and len(phrase.times) == 1 else None
