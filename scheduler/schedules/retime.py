"""Moves a schedule to another time of day and keeps its days, for an edit that names only a time."""

import re
from dataclasses import replace

from scheduler.reasons import Refusal
from scheduler.schedules import grammar
from scheduler.schedules.describe import clock
from scheduler.schedules.parsing import _clean
from scheduler.schedules.phrase import Phrase
from scheduler.schedules.rules import Once, Pattern, Times
from scheduler.schedules.schedule import Schedule
from scheduler.schedules.zones import DAY, local

_NEAR = 4 * 3600


def with_time(old: Schedule, text: str) -> str | None:
    """Return the text of a schedule with the days of `old` and the time of day in `text`.

    Returns None if `text` is anything but a time of day. Raises `Refusal` if `old` has no days to keep, or
    if the hour could be in either half of the day.
    """
    try:
        typed = _clean(text).lower()
        phrase = grammar.read(typed)
    except Refusal:
        return None
    if not phrase.times or replace(phrase, times=[], midnight=False, part="") != Phrase():
        return None
    if isinstance(old.rule, Once):
        moment = local(old.rule.at, old.tz)
        _check_half_of_day(typed, phrase.times, [moment.hour * 3600 + moment.minute * 60])
        return f"{moment.date()} {typed}"
    if not isinstance(old.rule, Pattern) or not old.rule.fixed:
        raise Refusal("schedule.no_days_to_keep", value=typed)
    _check_half_of_day(typed, phrase.times, [minute * 60 for minute in old.rule.times.minutes])
    times = Times.of(second % DAY for second in phrase.times)
    if times and (line := replace(old, rule=replace(old.rule, times=times)).cron_line()):
        return line
    raise Refusal("schedule.days_not_kept", value=typed)


def _check_half_of_day(typed: str, times: list[int], old_times: list[int]) -> None:
    if re.search("[ap]\\.?m|noon|night|morning|evening|[早午晚夜晨]|(?<![0-9:])0[0-9]", typed):
        return
    for second in times:
        is_near = any(min((second - old) % DAY, (old - second) % DAY) <= _NEAR for old in old_times)
        if 3600 <= second < 13 * 3600 and not is_near:
            other = clock((second + DAY // 2) % DAY)
            raise Refusal("schedule.which_half", value=typed, first=clock(second), second=other)
