"""Reads a phrase as clauses in any order: how often, which days, what times, from and until when.

Two things keep a phrase from being misread. Each token must be taken by a rule that names it: no rule takes
a number just because no other rule wanted it. And `checks` refuses clauses that are each clear but do not
make one schedule together. Nothing here knows the date; `meaning` turns the result into a rule.
"""

from functools import lru_cache

from scheduler.reasons import Refusal
from scheduler.schedules.grammar import (
    bounds,
    checks,
    dates,
    exceptions,
    frequency,
    hours,
    lunar_dates,
    times,
)
from scheduler.schedules.grammar.reader import Reader
from scheduler.schedules.phrase import Phrase
from scheduler.schedules.tokens import between_as_range, tokenize

# The first rule that matches wins. A rule returns the clause that it read, or None and changes nothing.
_RULES = (
    exceptions.read_leading,
    exceptions.read_trailing,
    lunar_dates.read_lunar,
    bounds.read_bounds,
    bounds.read_limit,
    frequency.read_every,
    frequency.read_count,
    frequency.read_implied_period,
    frequency.read_relative,
    times.read_offset,
    dates.read_days,
    times.read_times,
    times.read_part_of_day,
    Reader.read_link,
)


@lru_cache(maxsize=4096)
def read(text: str) -> Phrase:
    """Read a clean, lower-case phrase, or raise `Refusal`. The result is cached: do not change it."""
    reader = Reader(between_as_range(tokenize(text)))
    while not reader.sees("end"):
        _read_clause(reader)
    if reader.phrase == Phrase() and not reader.times:
        raise Refusal("schedule.unknown", value=text)
    checks.check(reader, text)
    hours.resolve(reader.times, reader.phrase)
    times.open_window(reader)
    return reader.phrase


def _read_clause(reader: Reader) -> None:
    start = reader.position
    for rule in _RULES:
        if clause := rule(reader):
            reader.record(clause, start)
            return
        reader.position = start
    raise reader.misplaced()
