"""Moves a schedule to another time of day and keeps its days, for an edit that names only a time."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from scheduler.reasons import Refusal
from scheduler.schedules import cron, grammar
from scheduler.schedules.describe import clock
from scheduler.schedules.named_zones import split_zone
from scheduler.schedules.parsing import clean, parse, split_as_of, with_as_of
from scheduler.schedules.phrase import Phrase
from scheduler.schedules.rules import Once, Pattern, Times
from scheduler.schedules.schedule import Schedule
from scheduler.schedules.workdays import Calendar
from scheduler.schedules.zones import DAY, instant, local

# An hour that could be in either half of the day is read on the 24-hour clock only this near an old time.
_NEAR = 4 * 3600


def with_time(old: Schedule, text: str) -> str | None:
    """Return the text of a schedule with the days of `old` and the time of day in `text`.

    Returns None if `text` is anything but a time of day. Raises `Refusal` if `old` has no days to keep, or
    if the hour could be in either half of the day.
    """
    try:
        typed = clean(text)
        words, named_zone = split_zone(typed.lower())
        phrase = grammar.read(words.strip())
    except Refusal:
        return None
    if not is_only_times(phrase):
        return None
    if named_zone not in (None, old.tz):
        raise Refusal("schedule.days_not_kept", value=typed)
    if isinstance(old.rule, Once):
        moment = local(old.rule.at, old.tz)
        _check_half_of_day(typed, phrase, [moment.hour * 3600 + moment.minute * 60])
        return _one_day_text(moment.date(), phrase.times, old)
    if not isinstance(old.rule, Pattern) or _runs_all_day(old.rule):
        raise Refusal("schedule.no_days_to_keep", value=typed)
    _check_half_of_day(typed, phrase, [minute * 60 for minute in old.rule.times.minutes])
    if times := Times.of(second % DAY for second in phrase.times):
        for candidate in _candidates(old, old.rule, times, words.strip()):
            if _keeps_days(candidate, old, old.rule, times, phrase):
                return candidate
    raise Refusal("schedule.days_not_kept", value=typed)


def is_only_times(phrase: Phrase) -> bool:
    """Whether a phrase names times of day and nothing else."""
    rest = replace(phrase, times=[], time_positions=[], unsure_times=[], says_midnight=False, part_of_day="")
    return bool(phrase.times) and rest == Phrase()


def _runs_all_day(pattern: Pattern) -> bool:
    """Whether it is an interval such as `every 5 minutes`, where a time could as well be a new start."""
    days = pattern.days
    return not pattern.fixed and not (days.weekdays or days.dates or days.lunar)


def _check_half_of_day(typed: str, phrase: Phrase, old_times: list[int]) -> None:
    """Refuse an hour that could be in either half of the day, unless another time settles it."""
    afternoon = [second for second in phrase.times if second > DAY // 2 and second not in phrase.unsure_times]
    for second in phrase.unsure_times:
        if any(later <= second + DAY // 2 for later in afternoon):  # in "9 and 18", 9 is not 21
            continue
        if not any(min((second - old) % DAY, (old - second) % DAY) <= _NEAR for old in old_times):
            other = clock((second + DAY // 2) % DAY)
            raise Refusal("schedule.which_half", value=typed, first=clock(second), second=other)


def _one_day_text(day: date, times: list[int], old: Schedule) -> str:
    """Return a date with these times. It names its zone, which the old text may have named too."""
    moments = [local(instant(day, second, old.tz), old.tz) for second in sorted(times)]
    if len({moment.date() for moment in moments}) > 1:
        raise Refusal("schedule.past_midnight")
    if len(moments) == 1:
        return moments[0].isoformat()
    clocks = " and ".join(f"{moment:%H:%M:%S}".removesuffix(":00") for moment in moments)
    return f"{moments[0].date()} {clocks} {old.tz}"


def _candidates(old: Schedule, pattern: Pattern, times: Times, words: str) -> Iterator[str]:
    """Yield texts that may be the answer, with those that keep the owner's own words first."""
    old_text, stamp = split_as_of(old.text)
    old_words, named_zone = split_zone(old_text.lower())
    zone_name = f" {named_zone}" if named_zone else ""
    if not cron.is_cron(old_words.strip()):
        clocks = " and ".join(clock(times[index]) for index in range(len(times)))
        for time in (words, f"at {clocks}"):
            text = _replace_times(old_words.strip(), time) + zone_name
            yield with_as_of(text, old.anchor, old.tz) if stamp else text
            # The count of `every 3 days` starts at the first run, which a new time can move to another day.
            if first_run := old.next(old.anchor):
                yield with_as_of(text, instant(local(first_run, old.tz).date(), 0, old.tz) - 1, old.tz)
    if line := replace(old, rule=Pattern(pattern.days, times)).cron_line():
        yield line + zone_name


def _replace_times(old_words: str, time: str) -> str:
    """Return a phrase with `time` in place of its own times, or after it if it has none."""
    positions = grammar.read(old_words).time_positions
    if not positions:
        return f"{old_words} {time}"
    before, after = old_words[: positions[0][0]], old_words[positions[-1][1] :]
    # One word may be both a day and a part of it, as "nightly" is.
    if old_words.startswith("nightly", positions[0][0]):
        before += "daily "
    elif before.endswith("每"):
        before += "天"
    elif before.endswith("every "):
        before += "day "
    if time.startswith("at "):
        before = before.removesuffix("at ")
    elif before[-1:].isdigit() or (before[-1:] in tuple("一二三四五六日") and time[0] in "一二三四五六十"):
        before += " "
    return f"{before}{time}{after}"


def _keeps_days(candidate: str, old: Schedule, pattern: Pattern, times: Times, phrase: Phrase) -> bool:
    """Whether the text has the new times on the old days.

    周五晚上12点 falls on Saturday, so a move to or from such a time may also move the days by one.
    """
    try:
        new = parse(
            candidate, tz=old.tz, anchor=old.anchor, calendar=pattern.days.calendar or Calendar()
        ).rule
    except Refusal:
        return False
    if not isinstance(new, Pattern) or new.times != times:
        return False
    shift = min(phrase.times) // DAY
    if any(note["code"] == "schedule.next_day" for note in old.notes):
        shift -= 1
    return new.days == pattern.days.shifted(shift)
