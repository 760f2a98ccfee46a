"""Cron lines: Debian's five fields and macros, Quartz and Spring with seconds first, and AWS's `cron(…)`."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from scheduler.reasons import Reason, Refusal, did_you_mean, make_reason
from scheduler.schedules.days import (
    EVERY_DATE,
    EVERY_WEEKDAY,
    LAST_YEAR,
    MONTH_NAMES,
    MONTHS,
    WEEKDAY_NAMES,
    WEEKDAYS,
    Days,
    Pick,
)
from scheduler.schedules.rules import Pattern, Times

Dialect = Literal["auto", "unix"]

MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LONG_NAME = re.compile(f"(?<![a-z])(?:{'|'.join(WEEKDAY_NAMES + MONTH_NAMES).lower()})(?=l?\\b)")
_RANGE = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)?(?:/([0-9]+))?")


class CronField(NamedTuple):
    """One field of a cron line: the locale code of its name, its limits, and an example for refusals."""

    code: str
    low: int
    high: int
    example: str
    names: tuple[str, ...] = ()

    def refuse(self, value: str, code: str = "schedule.field", **data: object) -> Refusal:
        return Refusal(
            code,
            field=make_reason(self.code),
            value=value,
            low=self.low,
            high=self.high,
            example=self.example,
            **data,
        )

    def number(self, word: str) -> int:
        """Return the value of a number or a name, or raise `Refusal`."""
        if word in self.names:
            return self.low + self.names.index(word)
        if word.isascii() and word.isdigit() and self.low <= int(word) <= self.high:
            return int(word)
        raise self.refuse(word)

    def values(self, text: str, wraps: bool) -> list[int]:
        """Return the numbers that a field stands for. `wraps` allows a range such as 22-2."""
        return sorted({value for term in text.split(",") for value in self._term(term, text, wraps)})

    def _term(self, term: str, text: str, wraps: bool) -> list[int]:
        if not term or not (match := _RANGE.fullmatch(term)):
            raise self.refuse(term or text)
        start, stop, step = match.groups()
        if step and not int(step):
            raise self.refuse(term, "schedule.zero_step")
        low = self.number(start) if start else self.low
        high = self.number(stop) if stop else self.high
        if start and not stop and not step:
            high = low
        if low <= high:
            return list(range(low, high + 1, int(step or 1)))
        if self is YEAR:
            raise self.refuse(
                term, "schedule.backwards", fixed=f"{high}-{low}" + (f"/{step}" if step else "")
            )
        top = 6 if self is WEEKDAY else self.high  # 7 is Sunday again
        values = [*range(low, top + 1), *range(self.low, high + 1)][:: int(step or 1)]
        # Debian's cron matches nothing here, so in its lines only a name or a closing Sunday may wrap.
        if wraps or stop in self.names or (self is WEEKDAY and high == 0):
            return values
        halves = ([n for n in values if n >= low], [n for n in values if n < low])
        fixed = ",".join(_as_term(half, step) for half in halves if half)
        raise self.refuse(term, "schedule.backwards", fixed=fixed)


def _as_term(values: list[int], step: str | None) -> str:
    """Write evenly spaced numbers as one term of a field."""
    if len(values) == 1:
        return str(values[0])
    return f"{values[0]}-{values[-1]}" + (f"/{step}" if step else "")


_FROM_SUNDAY = (WEEKDAYS[6], *WEEKDAYS[:6])
SECOND = CronField("schedule.second", 0, 59, "30 0 9 * * *")
MINUTE = CronField("schedule.minute", 0, 59, "30 9 * * *")
HOUR = CronField("schedule.hour", 0, 23, "0 18 * * *")
DATE = CronField("schedule.date", 1, 31, "0 9 15 * *")
MONTH = CronField("schedule.month", 1, 12, "0 9 1 JAN *", MONTHS)
WEEKDAY = CronField("schedule.weekday", 0, 7, "0 9 * * MON-FRI", _FROM_SUNDAY)
QUARTZ_WEEKDAY = CronField("schedule.weekday", 1, 7, "0 0 9 ? * MON-FRI", _FROM_SUNDAY)
NTH = CronField("schedule.nth", 1, 5, "0 9 * * MON#2")
BEFORE_LAST = CronField("schedule.before_last", 0, 30, "0 9 L-2 * *")
YEAR = CronField("schedule.year", 1970, LAST_YEAR, "0 0 9 1 1 ? 2030")


class Line(NamedTuple):
    pattern: Pattern
    text: str  # reads the same without being told the dialect
    notes: tuple[Reason, ...]


def is_cron(text: str) -> bool:
    """Whether it is meant as a cron line, right or wrong, and so should be refused as one."""
    if text.startswith(("@", "cron(", "cron (", "*")):
        return not text.startswith("@every ")
    plain = [bool(re.fullmatch(r"[0-9*?/,#lw-]+", field)) for field in text.split()]
    return text[0].isdigit() and ("*" in text or "?" in text[:-1] or (len(plain) >= 3 and all(plain[:3])))


@lru_cache(maxsize=4096)
def read(text: str, dialect: Dialect = "auto") -> Line:
    """Read a lower-case cron line or macro, or raise `Refusal`."""
    if text.startswith("@"):
        if text == "@reboot":
            raise Refusal("schedule.reboot")
        if text not in MACROS:
            raise Refusal("schedule.macro", value=text, known=list(MACROS), hint=did_you_mean(text, MACROS))
        return read(MACROS[text])
    aws = re.fullmatch(r"cron ?\((.*)\)", text)
    line = _LONG_NAME.sub(lambda name: name[0][:3], aws[1] if aws else text)
    fields = re.sub(r" ?, ?", ",", line).split()
    if aws:
        if len(fields) != 6:
            raise Refusal("schedule.aws_fields", n=len(fields))
        pattern, notes = _pattern(["0", *fields], QUARTZ_WEEKDAY, wraps=True)
        return Line(pattern, f"cron({' '.join(fields).upper()})", notes)
    if dialect == "unix" and len(fields) >= 5:
        _spell_out_day_stars(fields)
    match len(fields):
        case 5:
            pattern, notes = _pattern(["0", *fields, "*"], WEEKDAY, wraps=False)
        case 6 | 7 if dialect == "unix":
            pattern, notes = _pattern([*fields, "*"][:7], WEEKDAY, wraps=False)
            fields[5] = _by_name(fields[5], WEEKDAY)
        case 6:
            pattern, notes = _pattern([*fields, "*"], _numbering(fields), wraps=True)
        case 7:
            pattern, notes = _pattern(fields, QUARTZ_WEEKDAY, wraps=True)
        case count:
            raise Refusal("schedule.fields", n=count)
    return Line(pattern, " ".join(fields).upper(), notes)


def _spell_out_day_stars(fields: list[str]) -> None:
    """Rewrite `*/2` in the day fields as a range, so that either day is enough, as in cron libraries."""
    date = 2 if len(fields) == 5 else 3
    if {fields[date], fields[date + 2]}.isdisjoint("*?") and not fields[date + 2].startswith("+"):
        fields[date] = fields[date].replace("*", "1-31")
        fields[date + 2] = fields[date + 2].replace("*", "0-6")


def _numbering(fields: list[str]) -> CronField:
    """Return how a line of six fields numbers its weekdays, or refuse it if the dialects disagree."""
    line, weekday = " ".join(fields).upper(), fields[5]
    if "?" in (fields[2], fields[4]) or re.match(r"[0-9]{4}", weekday):
        raise Refusal("schedule.bare_aws", line=line)
    if len(weekday) > 3 and re.fullmatch(r"[a-z/.~_][\w/.~-]*", weekday) and weekday[:3] not in WEEKDAYS:
        raise Refusal("schedule.trailing", value=weekday, line=" ".join(fields[:5]).upper())
    readings, refusals = {}, []
    for numbering in (WEEKDAY, QUARTZ_WEEKDAY):
        try:
            readings[numbering] = _weekdays(weekday.removeprefix("+"), numbering, wraps=True)
        except Refusal as refusal:
            refusals.append(refusal)
    if not readings:
        raise refusals[0]
    if len(set(readings.values())) > 1:
        spring, quartz = (" ".join([*fields[:5], _by_name(weekday, each)]).upper() for each in readings)
        raise Refusal("schedule.two_readings", value=weekday.upper(), spring=spring, quartz=quartz)
    return next(iter(readings))


def _by_name(text: str, field: CronField) -> str:
    """Return a weekday field with its numbers spelled as names, which every dialect reads alike."""

    def spell(term: str) -> str:
        if ("/" in term and not term.startswith("*")) or re.fullmatch(r"\+?0-7", term):
            picks = _weekdays(term.removeprefix("+"), field, wraps=True)
            names = ",".join(name for name in WEEKDAYS if Pick(name) in picks)
            return f"+{names}" if term.startswith("+") else names
        return re.sub(r"(?<![#/0-9])[0-9]+", lambda n: _FROM_SUNDAY[(int(n[0]) - field.low) % 7], term)

    return ",".join(map(spell, text.split(",")))


def _pattern(fields: list[str], numbering: CronField, wraps: bool) -> tuple[Pattern, tuple[Reason, ...]]:
    """Return the pattern of seven fields, from second to year, and warnings about how they are written."""
    second, minute, hour, date, month, weekday, year = fields
    date, weekday = ("*" if field == "?" else field for field in (date, weekday))
    seconds, minutes, hours = (
        SECOND.values(second, wraps),
        MINUTE.values(minute, wraps),
        HOUR.values(hour, wraps),
    )
    dates = frozenset(pick for term in date.split(",") for pick in _dates(term, wraps))
    months = MONTH.values(month, wraps)
    weekdays = _weekdays(weekday.removeprefix("+"), numbering, wraps)
    either = not date.startswith("*") and not weekday.startswith(("*", "+"))

    notes = [
        note
        for field, text in ((SECOND, second), (MINUTE, minute), (HOUR, hour), (DATE, date), (MONTH, month))
        for note in _uneven(field, text)
    ]
    if either:
        notes.append(make_reason("schedule.either_day", date=date.upper(), weekday=weekday.upper()))
    elif "*" not in (date, weekday) and not weekday.startswith("+"):
        notes.append(make_reason("schedule.both_days", date=date.upper(), weekday=weekday.upper()))
    if minute == "*" and hour != "*" and len(hours) < 24 and (len(hours) == 1 or "/" in hour):
        notes.append(make_reason("schedule.every_minute"))

    any_date, any_weekday = dates >= EVERY_DATE, weekdays >= EVERY_WEEKDAY
    if either and (any_date or any_weekday):
        any_date = any_weekday = True
    days = Days(
        dates=frozenset() if any_date else dates,
        weekdays=frozenset() if any_weekday else weekdays,
        either=either and not any_date,
        months=frozenset(months if len(months) < 12 else ()),
        years=frozenset(YEAR.values(year, wraps) if year != "*" else ()),
    )
    times = Times(tuple(h * 60 + m for h in hours for m in minutes), tuple(seconds))
    return Pattern(days, times, fixed=not minute.startswith("*") and not hour.startswith("*")), tuple(notes)


def _dates(term: str, wraps: bool) -> frozenset[Pick]:
    if term == "*":
        return EVERY_DATE
    if term == "lw":
        return frozenset([Pick("weekday", -1)])
    if match := re.fullmatch(r"l(?:-([0-9]+))?", term):
        return frozenset([Pick("day", -1 - BEFORE_LAST.number(match[1] or "0"))])
    if match := re.fullmatch(r"([0-9]+)w", term):
        day = DATE.number(match[1])
        return frozenset([Pick("near" if day > 1 else "weekday", day)])
    return frozenset(Pick("day", day) for day in DATE.values(term, wraps))


def _weekdays(text: str, field: CronField, wraps: bool) -> frozenset[Pick]:
    picks: set[Pick] = set()
    for term in text.split(","):
        nth = 0
        if term == "?":
            term = "*"
        elif term == "l" and field is QUARTZ_WEEKDAY:
            term = "sat"
        elif match := re.fullmatch(r"(\w+?)(?:#?l|#(\w+))", term):
            term, nth = match[1], NTH.number(match[2]) if match[2] else -1
        picks.update(Pick(_FROM_SUNDAY[(n - field.low) % 7], nth) for n in field.values(term, wraps))
    return frozenset(picks)


def _uneven(field: CronField, text: str) -> list[Reason]:
    """Warn of a step whose last gap is short, because it starts over with each hour, day, month or year."""
    match = re.fullmatch(r"(?:\*|[0-9]*)/([0-9]+)", text)
    if not match or (step := int(match[1])) == 1:
        return []
    if field is DATE:
        return [make_reason("schedule.uneven_days", value=text, step=step)]
    values, size = field.values(text, wraps=False), field.high - field.low + 1
    if size % step == 0:
        return []
    return [
        make_reason(
            "schedule.uneven",
            field=make_reason(field.code),
            value=text,
            step=step,
            gap=values[0] + size - values[-1],
        )
    ]
