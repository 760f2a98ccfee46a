"""Reads the days of `backfill` and `date=`: yesterday, 上周, March 1 to 5.

A schedule's days lie ahead. These lie behind, so `friday` and 15号 are the latest such day.
"""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from scheduler.reasons import Refusal
from scheduler.schedules.days import LAST_YEAR, WEEKDAYS
from scheduler.schedules.meaning.context import add_span, period_of
from scheduler.schedules.parsing import clean
from scheduler.schedules.phrase import Span
from scheduler.schedules.tokens import Token, tokenize

_LONGEST_TEXT = 80
_SOON = timedelta(31)  # a date with no year that comes this soon is the coming one, and not last year's
_DAYS_AGO = {
    "yesterday": 1,
    "day before yesterday": 2,
    "the day before yesterday": 2,
    "昨天": 1,
    "昨日": 1,
    "前天": 2,
    "大前天": 3,
    "now": 0,
    "现在": 0,
}
_AGO = re.compile(r"(.+?) ?(?:ago|[之以]?前)")
_RECENT = re.compile(r"(?:(?:the )?(?:last|past) |最近|过去|近|前)(.+)")
_EARLIER = re.compile(r"(上上|上|last |previous )个?(.+)")
_DIGITS = re.compile(r"(?:([0-9]{4})([0-9]{2})([0-9]{2})|([0-9]{4})-([0-9]{1,2})|([01][0-9])-([0-3][0-9]))")
_OPENING = re.compile(r"^(?:from |for |on |从|自)")
_SINCE = re.compile(r"since (.+)|(.+?)(?:以来|至今|起|开始)")
_BETWEEN = re.compile(r" ?(?:\b(?:to|until|till|through)\b|到|至|~|\.\.| - |(?<=[日号天])-) ?| ")


class DayRange(NamedTuple):
    first: date
    last: date  # included


def read_days(typed: str, today: date) -> DayRange:
    """Read one day, a period such as `last week`, or two of those as a range. Raises only `Refusal`."""
    text = _OPENING.sub("", clean(typed).lower())
    if len(text) > _LONGEST_TEXT:
        raise Refusal("schedule.which_days", value=typed[:_LONGEST_TEXT])
    if since := _SINCE.fullmatch(text):
        text = f"{since[1] or since[2]} to today"
    readings = {whole} if (whole := _period(text, today)) else _ranges(text, today)
    if len(readings) != 1:
        raise Refusal("schedule.which_days", value=typed)
    [days] = readings
    if days.last < days.first:
        raise Refusal("schedule.days_reversed", first=str(days.first), last=str(days.last))
    return days


def read_day(typed: str, today: date) -> date:
    first, last = read_days(typed, today)
    if first != last:
        raise Refusal("schedule.one_day", value=typed)
    return first


def _ranges(text: str, today: date) -> set[DayRange]:
    """Return each way in which the text is a first and a last day."""
    found = set()
    for gap in _BETWEEN.finditer(text):
        start = _period(text[: gap.start()], today)
        end = _period(text[gap.end() :], today, start.first) if start else None
        if start and end:
            found.add(DayRange(start.first, end.last))
    return found


def _period(text: str, today: date, start: date | None = None) -> DayRange | None:
    """Read one day or period. `start` is the first day of the range that it ends."""
    try:
        days = _counted_back(text, today) or _in_digits(text, today) or _named(_tokens(text), today, start)
    except (ValueError, OverflowError):  # no such date
        return None
    return days if days and days.first.year >= 1971 and days.last.year <= LAST_YEAR else None


def _counted_back(text: str, today: date) -> DayRange | None:
    """Read `yesterday`, `3 days ago`, `last 7 days` (which end yesterday), `last week` or 上周五."""
    if text in _DAYS_AGO:
        return _one(today - timedelta(_DAYS_AGO[text]))
    ago = _AGO.fullmatch(text)
    if ago and (span := _span_back(ago[1])):
        return _one(add_span(today, span))
    recent = _RECENT.fullmatch(text)
    if recent and (span := _span_back(recent[1])):
        return DayRange(add_span(today, span), today - timedelta(1))
    if text.startswith("去年"):
        return _named(_tokens(f"{today.year - 1}年{text[2:]}"), today, None)
    if match := _EARLIER.fullmatch(text):
        tokens = _tokens(match[2])
        if match[1].isascii() and [token.kind for token in tokens] == ["days"]:
            return _named(tokens, today - timedelta(1), None)  # `last friday` may be in this week
        return _in_period(tokens, today, -2 if match[1] == "上上" else -1)
    return None


def _span_back(text: str) -> Span | None:
    match [(token.kind, token.value) for token in _tokens(text)]:
        case [("n" | "count", int(n)), ("unit", "day" | "week" | "month" as unit)] if n > 0:
            return Span(-n, unit)
    return None


def _in_period(tokens: list[Token], today: date, shift: int) -> DayRange | None:
    """Read what follows `this` or `last`: a period, or a day in it."""
    match [(token.kind, token.value) for token in tokens]:
        case [("unit", "week" | "month" | "quarter" | "year" as unit)]:
            return DayRange(*period_of(today, Span(shift, unit)))
        case [("days", weekday)] | [("unit", "week"), ("days", weekday)] if weekday in WEEKDAYS:
            return _one(period_of(today, Span(shift, "week"))[0] + timedelta(WEEKDAYS.index(weekday)))
        case [("unit", "month"), ("date", day)]:
            return _one(period_of(today, Span(shift, "month"))[0].replace(day=day))
    return None


def _in_digits(text: str, today: date) -> DayRange | None:
    """Read 20270301, 2027-03 or 03-01."""
    match = _DIGITS.fullmatch(text)
    if not match:
        return None
    numbers = [int(group) for group in match.groups() if group]
    if match[1]:
        return _one(date(*numbers))
    return _month(*numbers) if match[4] else _one(_without_year(*numbers, today=today))


def _named(tokens: list[Token], today: date, start: date | None) -> DayRange | None:
    """Return the days that a date, a weekday or a month names, or None if the tokens are none of those.

    What they leave open is taken from the past. For the end of a range, it is taken from `start`.
    """
    if tokens and (tokens[0].kind, tokens[0].value) == ("shift", 0):
        return _in_period(tokens[1:], today, 0)
    match [(token.kind, token.value) for token in tokens if token.kind != "comma"]:
        case [("ahead", days)]:
            return _one(today + timedelta(days))
        case [("ymd", (None, month, day))]:
            return _one(_without_year(month, day, today=today))
        case [("ymd", (year, month, day))]:
            return _one(date(year, month, day))
        case [("days", weekday)] if weekday in WEEKDAYS and start:
            return _one(start + timedelta((WEEKDAYS.index(weekday) - start.weekday()) % 7))
        case [("days", weekday)] if weekday in WEEKDAYS:
            return _one(today - timedelta((today.weekday() - WEEKDAYS.index(weekday)) % 7))
        case [("date" | "nth" | "n", int(day))] if start:
            return _one(start.replace(day=day))
        case [("date" | "nth", day)]:
            month = today if day <= today.day else today.replace(day=1) - timedelta(1)
            return _one(month.replace(day=day))
        case [("month", month)]:
            return _month(today.year if month <= today.month else today.year - 1, month)
        case [("n", int(year)), ("unit", "year"), ("month", month)] | [
            ("month", month),
            ("n", int(year)),
        ] if year > 31:
            return _month(year, month)
        case [("n", int(year)), ("unit", "year"), ("month", month), ("date" | "n", int(day))]:
            return _one(date(year, month, day))
        case [("month", month), ("date" | "nth" | "n", int(day)), *rest] | [
            ("nth" | "n", int(day)),
            ("month", month),
            *rest,
        ]:
            return _with_closing_year(month, day, rest, today, start)
    return None


def _with_closing_year(
    month: int, day: int, rest: list[tuple[str, object]], today: date, start: date | None
) -> DayRange | None:
    match rest:
        case [("n", int(year))] if year > 31:
            return _one(date(year, month, day))
        case [] if start and start.year < today.year and date(start.year, month, day) >= start:
            return _one(date(start.year, month, day))
        case []:
            return _one(_without_year(month, day, today=today))
    return None


def _without_year(month: int, day: int, *, today: date) -> date:
    for year in range(today.year + 1, today.year - 8, -1):
        with suppress(ValueError):  # 29 February
            if date(year, month, day) <= today + _SOON:
                return date(year, month, day)
    raise ValueError("no such date")


def _tokens(text: str) -> list[Token]:
    """Return the text's tokens, or none if it has an unknown word. A date with two readings is refused."""
    try:
        tokens = tokenize(text)
    except Refusal as refusal:
        if refusal.code in ("schedule.which_date", "schedule.which_year"):
            raise
        return []
    return [] if any("lunar" in token.leads for token in tokens) else tokens[:-1]


def _month(year: int, month: int) -> DayRange:
    return DayRange(date(year, month, 1), date(year, month, monthrange(year, month)[1]))


def _one(day: date) -> DayRange:
    return DayRange(day, day)
