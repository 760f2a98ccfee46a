"""The cron line for a rule, in its own zone or another, where there is one."""

from collections.abc import Iterable

from scheduler.schedules.days import WEEKDAYS, Days, Pick, as_ranges
from scheduler.schedules.rules import Interval, Pattern, Rule, Times
from scheduler.schedules.zones import DAY, YEAR, changes, offset_at


def cron_line(rule: Rule | None, own: str, tz: str, at: float) -> str | None:
    """Return the line that fires in `tz` when the rule does in `own`, all through the year after `at`."""
    moments = [at, *(change.start for name in (own, tz) for change in changes(name, at, at + YEAR))]
    if isinstance(rule, Interval):
        step, rest = divmod(rule.period, 1000)
        if rest or rule.start % 1000 or DAY % step or rule.start >= max(rule.period, at * 1000):
            return None
        rule, own = _interval_as_pattern(step, rule.start // 1000), "UTC"
    if not isinstance(rule, Pattern):
        return None
    # Where the zones move apart in the year, only a pattern that is the same at both distances has a line.
    shifts = {offset_at(moment, tz) - offset_at(moment, own) for moment in moments}
    moved = {_shifted(rule, shift) for shift in shifts}
    pattern = moved.pop()
    if moved or pattern is None:
        return None
    if len(shifts) > 1:
        pattern = Pattern(pattern.days, pattern.times, fixed=False)
        if rule.fixed:
            return None
    return _line(pattern, clocks_change=any(changes(tz, at, at + YEAR)))


def _interval_as_pattern(step: int, start: int) -> Pattern | None:
    times = Times.of(range(start % step, DAY, step))
    return Pattern(Days(), times, fixed=False) if times else None


def _shifted(pattern: Pattern, shift: int) -> Pattern | None:
    """Return the pattern on clocks that are `shift` seconds ahead, if it can be said as one."""
    if shift % 60:
        return None
    minutes = [minute + shift // 60 for minute in pattern.times.minutes]
    carries = {minute // 1440 for minute in minutes}
    days: Days | None = pattern.days
    if days != Days():
        days = pattern.days.shifted(carries.pop()) if len(carries) == 1 else None
    times = Times(tuple(sorted(minute % 1440 for minute in minutes)), pattern.times.seconds)
    return Pattern(days, times, pattern.fixed) if days else None


def _line(pattern: Pattern, clocks_change: bool) -> str | None:
    """Write a pattern as a cron line, if it has one.

    Where the clocks change, it matters whether the minute or the hour starts with `*`.
    """
    days, times = pattern.days, pattern.times
    hours, minutes = {m // 60 for m in times.minutes}, {m % 60 for m in times.minutes}
    has_cron_fields_only = days == Days(
        days.dates, days.weekdays, days.either, months=days.months, years=days.years
    )
    if not has_cron_fields_only or len(hours) * len(minutes) != len(times.minutes):
        return None
    star = not pattern.fixed
    minute, hour = _field(minutes, 0, 59, star and len(minutes) > 1), _field(hours, 0, 23, star)
    if clocks_change and star and "*" not in minute + hour:
        if 0 not in minutes:
            return None
        minute = ",".join(["*/60", *map(str, sorted(minutes - {0}))])
    has_seconds = times.seconds != (0,) or bool(days.years)
    fields = _day_fields(days, names=has_seconds)
    if fields is None:
        return None
    line = f"{minute} {hour} {fields[0]} {_field(days.months or range(1, 13), 1, 12, True)} {fields[1]}"
    line = f"{_field(times.seconds, 0, 59, True)} {line}" if has_seconds else line
    return f"{line} {_field(days.years, 0, 0, False)}" if days.years else line


def _day_fields(days: Days, names: bool) -> tuple[str, str] | None:
    """Return the day-of-month and weekday fields, with the weekdays as names if asked."""
    both = bool(days.dates and days.weekdays and not days.either)
    plain = [pick.nth for pick in days.dates if pick.kind == "day" and pick.nth > 0]
    dates = [_field(plain, 1, 31, star=both or not days.weekdays)] if plain else []
    dates += [_special_date(pick) for pick in sorted(days.dates) if pick.kind != "day" or pick.nth < 0]
    numbers = [(WEEKDAYS.index(pick.kind) + 1) % 7 for pick in days.weekdays if not pick.nth]
    labels = [WEEKDAYS[n - 1].upper() if names else str(n) for n in range(7)]
    weekdays = ["-".join(labels[n] for n in sorted({low, high})) for low, high in as_ranges(numbers)]
    for kind, nth in sorted(pick for pick in days.weekdays if pick.nth):
        label = labels[(WEEKDAYS.index(kind) + 1) % 7]
        if nth < -1:
            return None
        weekdays.append(f"{label}L" if nth == -1 else f"{label}#{nth}")
    if "" in dates:
        return None
    date, weekday = ",".join(dates) or "*", ",".join(weekdays) or "*"
    if both and not date.startswith("*"):
        # Cron needs both to match only when one starts with a star. */32 is the 1st, and */7 is Sunday.
        if 1 in plain:
            date = f"*/32,{date}"
        elif 0 in numbers:
            weekday = "*/7" if weekday == labels[0] else f"*/7,{weekday}"
        else:
            return None
    return date, weekday


def _special_date(pick: Pick) -> str:
    """Return a date in the notation with L and W, or "" if that has none for it."""
    match pick:
        case ("day", nth):
            return "L" if nth == -1 else f"L{nth + 1}"
        case ("weekday", -1):
            return "LW"
        case ("near", nth) | ("weekday", 1 as nth):
            return f"{nth}W"
    return ""


def _field(numbers: Iterable[int], low: int, high: int, star: bool) -> str:
    """Write numbers as a cron field, which may start with `*` only if `star` is set."""
    values = sorted(numbers)
    step = values[1] - values[0] if len(values) > 1 else 0
    if step and values == list(range(values[0], values[-1] + 1, step)):
        if star and values[0] == low and values[-1] + step > high and (low == 0 or len(values) > 4):
            return "*" if step == 1 else f"*/{step}"
        if step > 1 and len(values) > 4:
            return f"{values[0]}-{values[-1]}/{step}"
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in as_ranges(values))
