"""A rule as an English sentence. Word order differs too much for templates, so Chinese is a subclass."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from itertools import pairwise

from scheduler.schedules.days import MONTH_NAMES, WEEKDAY_NAMES, WEEKDAYS, Days, Pick, runs
from scheduler.schedules.rules import Interval, Once, Pattern, Rule, Times
from scheduler.schedules.zones import DAY, local

KINDS = {
    "day": ("day", "天"),
    "weekday": ("weekday", "个平日（周一至周五）"),
    "workday": ("working day", "个法定工作日"),
    "holiday": ("day off", "个休息日"),
    **{
        short: (name, f"个周{numeral}")
        for short, name, numeral in zip(WEEKDAYS, WEEKDAY_NAMES, "一二三四五六日", strict=True)
    },
}


def clock(second: int) -> str:
    return f"{second // 3600:02}:{second // 60 % 60:02}" + (f":{second % 60:02}" if second % 60 else "")


def length(seconds: float) -> tuple[str, str]:
    units = (("hour", 3600), ("minute", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds % size == 0), ("second", 1))
    return f"{seconds / size:.3f}".rstrip("0").rstrip("."), unit


@lru_cache(maxsize=1024)
def _progressions(times: Times) -> tuple[int, list[tuple[int, int]]]:
    """The step, and the first and last time of each stretch that keeps it; none if it never breaks."""
    every = [minute * 60 + second for minute in times.minutes for second in times.seconds]
    gaps = [b - a for a, b in pairwise([*every, every[0] + DAY])]
    step = min(gaps)
    ends = [i for i, gap in enumerate(gaps) if gap != step]
    return step, sorted((every[(a + 1) % len(every)], every[b]) for a, b in pairwise([*ends[-1:], *ends]))


class English:
    def __init__(self, tz: str, anchor: float) -> None:
        self.tz, self.anchor = tz, anchor

    def sentence(self, rule: Rule | None, follows: str | None) -> str:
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
        """A cycle means nothing without a day on which it runs."""
        due = pattern.next(self.anchor, self.tz) if pattern.days.cycle else None
        return local(due, self.tz).date() if due else pattern.days.first

    def times(self, pattern: Pattern) -> tuple[str, bool]:
        """The times of day, and whether they are said as a step."""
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
        return [
            self.to.join(names[n] if names else str(n) for n in sorted({low, high}))
            for low, high in runs(numbers)
        ]

    # From here on, the wording.

    to = " to "

    def join(self, words: Sequence[str]) -> str:
        return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))

    def triggered(self, follows: str | None) -> str:
        return (
            f"After each task of {follows} ends" if follows else "Only when started by hand or by a webhook"
        )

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
        parts = [("second", seconds, 60)] * (seconds != (0,)) + [("minute", minutes, 60), ("hour", hours, 24)]
        while len(parts[-1][1]) == parts[-1][2] and len(parts[-2][1]) == parts[-2][2]:
            parts.pop()
        return "at " + " of ".join(
            f"every {unit}"
            if len(values) == size
            else f"{unit}{'s' * (len(values) > 1)} {self.join(self.spans(values))}"
            for unit, values, size in parts
        )

    def pattern(self, pattern: Pattern) -> str:
        days, (times, stepped) = pattern.days, self.times(pattern)
        first, last = self.start(pattern), days.last
        which = self.days(days)
        if first and first == last and which == "every day":
            text, first, last = f"on {first} {times}", None, None
        elif stepped:
            text = times if which == "every day" else f"{times}, {which}"
        else:
            text = f"{which} {times}"
        if days.without:
            text += f", except on {self.plain(days.without).replace('day off', 'days off')}"
        text += " (China's calendar)" if days.calendar else ""
        text += f", in {self.years(days)}" if days.years else ""
        text += f", starting {first}" if first else ""
        text += f", until {last}" if last else ""
        return text[0].upper() + text[1:]

    def years(self, days: Days) -> str:
        spans = self.spans(days.years)
        return self.join(spans) if len(spans) < 7 else f"{', '.join(spans[:3])} … {spans[-1]}"

    def days(self, days: Days) -> str:
        cycle, months = days.cycle, self.join(self.spans(days.months, ("", *MONTH_NAMES)) or [""])
        counted, plain = self.counted(days.dates | days.weekdays), self.plain(days.weekdays)
        if days.dates and any(pick.nth for pick in days.weekdays) and not days.either:
            counted = f"{self.counted(days.dates)}, if it is {self.counted(days.weekdays)},"
        if counted:
            text = f"on {counted}" + (f" of {months}" if months else "" if cycle else " of every month")
            text = f"every year {text}" if months and not (cycle or days.years) else text
            if plain and (days.either or not days.dates):
                text += f", and also every {plain}{months and f' in {months}'},"
            elif plain:
                text += f", if it is a {plain.replace(' and ', ' or ')},"
        else:
            text = (f"on {plain}" if plain else "") if cycle else f"every {plain or 'day'}"
            text += months and f" in {months}"
        if cycle:
            text = f"every {cycle.every} {cycle.unit}s {text.strip()}".strip()
        return text

    def named(self, picks: Iterable[Pick], names: Sequence[str], language: int) -> list[str]:
        kinds = {pick.kind for pick in picks if not pick.nth}
        weekdays = self.spans((n for n, name in enumerate(WEEKDAYS) if name in kinds), names)
        return weekdays + [KINDS[kind][language] for kind in ("workday", "holiday") if kind in kinds]

    def plain(self, picks: Iterable[Pick]) -> str:
        return self.join(self.named(picks, WEEKDAY_NAMES, 0) or [""])

    def counted(self, picks: frozenset[Pick]) -> str:
        dates = self.spans((p.nth for p in picks if p.kind == "day" and p.nth > 0), _ORDINALS)
        for kind, n in sorted(picks, key=lambda pick: (pick.nth < 0, pick.nth, pick.kind)):
            if kind == "near":
                dates.append(f"weekday nearest the {_ORDINALS[n]}")
            elif n < 0 or (n and kind != "day"):
                nth = "last" if n == -1 else f"{_ORDINALS[-n]} to last" if n < 0 else _ORDINALS[n]
                dates.append(f"{nth} {KINDS[kind][0]}")
        return f"the {self.join(dates)}" if dates else ""


_ORDINALS = [f"{n}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(n % 10 * (n // 10 != 1), 'th') }" for n in range(32)]
