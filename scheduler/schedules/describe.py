"""A rule as an English sentence. Word order differs too much for templates, so Chinese is a subclass."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from itertools import pairwise

from scheduler.schedules.days import (
    CALENDAR_KINDS,
    MONTH_NAMES,
    WEEKDAY_NAMES,
    WEEKDAYS,
    DateRange,
    Days,
    Pick,
    as_ranges,
)
from scheduler.schedules.lunar import LunarDate
from scheduler.schedules.rules import Interval, Once, Pattern, Rule, Times
from scheduler.schedules.zones import DAY, local

# The name of each kind of day, in English and in Chinese.
KINDS = {
    "day": ("day", "天"),
    "weekday": ("weekday", "个平日（周一至周五）"),
    "workday": ("working day", "个法定工作日"),
    "holiday": ("day off", "个休息日"),
    "trading": ("trading day", "个交易日"),
    "non_trading": ("non-trading day", "个非交易日"),
    **{
        short: (name, f"个周{numeral}")
        for short, name, numeral in zip(WEEKDAYS, WEEKDAY_NAMES, "一二三四五六日", strict=True)
    },
}


def clock(second: int) -> str:
    """Write a second of the day as 09:30, or as 09:30:15."""
    return f"{second // 3600:02}:{second // 60 % 60:02}" + (f":{second % 60:02}" if second % 60 else "")


def length(seconds: float) -> tuple[str, str]:
    """Return a length of time as a number and the largest unit that it is a whole number of."""
    units = (("hour", 3600), ("minute", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds % size == 0), ("second", 1))
    return f"{seconds / size:.3f}".rstrip("0").rstrip("."), unit


@lru_cache(maxsize=1024)
def _progressions(times: Times) -> tuple[int, list[tuple[int, int]]]:
    """Return the least gap between the times, and the ranges that keep it: none if it holds all day."""
    every = [minute * 60 + second for minute in times.minutes for second in times.seconds]
    gaps = [b - a for a, b in pairwise([*every, every[0] + DAY])]
    step = min(gaps)
    ends = [i for i, gap in enumerate(gaps) if gap != step]
    return step, sorted((every[(a + 1) % len(every)], every[b]) for a, b in pairwise([*ends[-1:], *ends]))


class English:
    """Words a rule. `anchor` is when it was written, from which an interval or a cycle is counted."""

    def __init__(self, tz: str, anchor: float) -> None:
        self.tz, self.anchor = tz, anchor

    def sentence(self, rule: Rule | None, follows: Sequence[str]) -> str:
        match rule:
            case Pattern():
                return self.pattern(rule)
            case Interval():
                return self.interval(rule.period / 1000, self.moment(rule.origin(self.anchor)))
            case Once():
                return self.once(self.moment(rule.at), local(rule.at, self.tz).weekday())
        return self.triggered(follows)

    def moment(self, at: float) -> str:
        return f"{local(at, self.tz):%Y-%m-%d %H:%M:%S}".removesuffix(":00")

    def start(self, pattern: Pattern) -> date | None:
        """Return the day to name as the start. For a cycle that is its first run, which shows its phase."""
        due = pattern.next(self.anchor, self.tz) if pattern.days.cycle else None
        return local(due, self.tz).date() if due else pattern.days.first

    def times(self, pattern: Pattern) -> tuple[str, bool]:
        """Word the times of day, and say whether they came out as a step, such as `every 5 minutes`."""
        times = pattern.times
        step, windows = _progressions(times)
        hours, minutes = sorted({m // 60 for m in times.minutes}), sorted({m % 60 for m in times.minutes})
        if not windows and len(times) > (2 if pattern.fixed else 1):
            if times[0] == 0 and (step % 3600 == 0 or 3600 % step == 0):
                return self.every(step), True
            if times[0] < 3600 and times.seconds == (0,) and (step % 3600 == 0 or 3600 % step == 0):
                return self.past(self.every(max(step, 3600)), minutes), True
            if len(times.minutes) == 1440:
                return self.fields(hours, minutes, times.seconds), True
        if len(times) > 4 and len(windows) <= min(3, len(times) // 3):
            return self.windows(self.every(step), windows or [(times[0], times[len(times) - 1])]), True
        if len(times) <= 8 or len(hours) * len(minutes) != len(times.minutes):
            return self.at([clock(times[i]) for i in range(len(times))]), False
        if times.seconds == (0,) and len(hours) == 24:
            return self.past(self.every(3600), minutes), True
        return self.fields(hours, minutes, times.seconds), len(hours) == 24

    def spans(self, numbers: Iterable[int], names: Sequence[str] | None = None) -> list[str]:
        """Word numbers, or their names, with three or more in a row as a range."""
        return [
            self.to.join(names[n] if names else str(n) for n in sorted({low, high}))
            for low, high in as_ranges(numbers)
        ]

    # From here on, the wording.

    to = " to "
    on_new_files = "When new files have arrived in its source folder"

    def join(self, words: Sequence[str]) -> str:
        if len(words) < 2:
            return "".join(words)
        return f"{', '.join(words[:-1])} and {words[-1]}"

    def triggered(self, follows: Sequence[str]) -> str:
        if len(follows) > 1:
            return f"Each time that {self.join(follows)} have {'both' if len(follows) == 2 else 'all'} ended"
        if follows:
            return f"After each task of {follows[0]} ends"
        return "Only when started by hand or by a webhook"

    def once(self, moment: str, weekday: int) -> str:
        return f"Once, on {WEEKDAY_NAMES[weekday]} {moment.replace(' ', ' at ')}"

    def interval(self, seconds: float, start: str) -> str:
        return f"E{self.every(seconds)[1:]} of elapsed time, counted from {start}"

    def every(self, seconds: float) -> str:
        n, unit = length(seconds)
        return f"every {unit}" if n == "1" else f"every {n} {unit}s"

    def past(self, every: str, minutes: list[int]) -> str:
        return f"{every} at {self.join([f':{m:02}' for m in minutes])}"

    def windows(self, every: str, windows: list[tuple[int, int]]) -> str:
        return f"{every} {self.join([f'from {clock(a)} to {clock(b)}' for a, b in windows])}"

    def at(self, clocks: list[str]) -> str:
        return f"at {self.join(clocks)}"

    def fields(self, hours: list[int], minutes: list[int], seconds: Sequence[int]) -> str:
        """Word times that fit no simpler form, field by field."""
        parts: list[tuple[str, Sequence[int], int]] = [("minute", minutes, 60), ("hour", hours, 24)]
        if seconds != (0,):
            parts.insert(0, ("second", seconds, 60))
        while all(len(values) == size for _, values, size in parts[-2:]) and len(parts) > 1:
            parts.pop()
        words = []
        for unit, values, size in parts:
            name = unit if len(values) == 1 else f"{unit}s"
            words.append(
                f"every {unit}" if len(values) == size else f"{name} {self.join(self.spans(values))}"
            )
        return "at " + " of ".join(words)

    def pattern(self, pattern: Pattern) -> str:
        days, (times, is_step) = pattern.days, self.times(pattern)
        first, last = self.start(pattern), days.last
        which = self.days(days)
        if first and first == last and which == "every day":
            text, first, last = f"on {first} {times}", None, None
        elif is_step:
            text = times if which == "every day" else f"{times}, {which}"
        else:
            text = f"{which} {times}"
        if exceptions := self.exceptions(days):
            text += f", except {exceptions}"
        text += " (China's calendar)" if days.calendar else ""
        text += f", in {self.years(days)}" if days.years else ""
        text += f", starting {first}" if first else ""
        text += f", until {last}" if last else ""
        return text[0].upper() + text[1:]

    def years(self, days: Days) -> str:
        spans = self.spans(days.years)
        return self.join(spans) if len(spans) < 7 else f"{', '.join(spans[:3])} … {spans[-1]}"

    def exceptions(self, days: Days) -> str:
        words = []
        if uncounted := self.uncounted(days.without):
            words.append(f"on {uncounted.replace('day off', 'days off')}")
        if counted := self.counted(days.without):
            words.append(f"on {counted} of the month")
        return self.join(words + [self.date_range(skipped) for skipped in sorted(days.skipped)])

    def date_range(self, dates: DateRange) -> str:
        if dates.is_whole_month:
            return f"in {MONTH_NAMES[dates.first[1] - 1]}"
        first, last = (
            str(date(year, month, day)) if year else f"{MONTH_NAMES[month - 1]} {day}"
            for year, month, day in dates
        )
        return f"on {first}" if first == last else f"from {first} to {last}"

    def lunar(self, dates: frozenset[LunarDate]) -> str:
        words = []
        for month, day in sorted(dates):
            which_day = "the last day" if day == -1 else f"day {day}"
            words.append(f"{which_day} of " + (f"lunar month {month}" if month else "every lunar month"))
        every_year = "every year " if all(month for month, _ in dates) else ""
        return f"{every_year}on {self.join(words)}"

    def days(self, days: Days) -> str:
        """Word the days on which a pattern runs, such as `every Monday` or `on the 1st of every month`."""
        cycle, months = days.cycle, self.join(self.spans(days.months, ("", *MONTH_NAMES)))
        in_months = f" in {months}" if months else ""
        counted, uncounted = self.counted(days.dates | days.weekdays), self.uncounted(days.weekdays)
        condition = f", if it is a {uncounted.replace(' and ', ' or ')}," if uncounted else ""
        if days.stride > 1:
            kind = "weekday" if len(days.weekdays) > 1 else uncounted
            return (
                f"every {days.stride} {kind.replace('day off', 'days off') if 'off' in kind else kind + 's'}"
            )
        if days.lunar:
            return self.lunar(days.lunar) + condition
        if days.dates and any(pick.nth for pick in days.weekdays) and not days.either:
            counted = f"{self.counted(days.dates)}, if it is {self.counted(days.weekdays)},"
        if not counted and not cycle:
            return f"every {uncounted or 'day'}{in_months}"
        if not counted:
            text = f"on {uncounted}{in_months}" if uncounted else in_months
        elif months:
            text = (
                f"on {counted} of {months}" if cycle or days.years else f"every year on {counted} of {months}"
            )
        else:
            text = f"on {counted}" if cycle else f"on {counted} of every month"
        if counted and uncounted:
            text += (
                f", and also every {uncounted}{in_months}," if days.either or not days.dates else condition
            )
        if cycle:
            text = f"every {cycle.every} {cycle.unit}s {text.strip()}".strip()
        return text

    def named(self, picks: Iterable[Pick], names: Sequence[str], language: int) -> list[str]:
        """Name the picks that stand for every day of their kind. `language` is an index into `KINDS`."""
        kinds = {pick.kind for pick in picks if not pick.nth}
        weekdays = self.spans((n for n, name in enumerate(WEEKDAYS) if name in kinds), names)
        return weekdays + [KINDS[kind][language] for kind in CALENDAR_KINDS if kind in kinds]

    def uncounted(self, picks: Iterable[Pick]) -> str:
        """Word the picks that stand for every day of their kind: Monday to Friday, working day."""
        return self.join(self.named(picks, WEEKDAY_NAMES, 0))

    def counted(self, picks: frozenset[Pick]) -> str:
        """Word the picks that count within a month: the 1st, the last Friday."""
        dates = self.spans((p.nth for p in picks if p.kind == "day" and p.nth > 0), _ORDINALS)
        for kind, n in sorted(picks, key=lambda pick: (pick.nth < 0, pick.nth, pick.kind)):
            if kind == "near":
                dates.append(f"weekday nearest the {_ORDINALS[n]}")
            elif n < 0 or (n and kind != "day"):
                dates.append(f"{_ordinal(n)} {KINDS[kind][0]}")
        return f"the {self.join(dates)}" if dates else ""


def _ordinal(n: int) -> str:
    if n < 0:
        return "last" if n == -1 else f"{_ordinal(-n)} to last"
    if n in (11, 12, 13):
        return f"{n}th"
    return str(n) + {1: "st", 2: "nd", 3: "rd"}.get(n % 10, "th")


_ORDINALS = [_ordinal(n) for n in range(32)]
