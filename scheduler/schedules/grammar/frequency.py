"""Rules for how often and how soon: every 5 minutes, 每两周, twice a day, in an hour, next week."""

from scheduler.reasons import Refusal
from scheduler.schedules.days import CALENDAR_KINDS
from scheduler.schedules.grammar.reader import Clause, Reader
from scheduler.schedules.phrase import Span

_SECONDS = {"millisecond": 0.001, "second": 1, "minute": 60, "quarter_hour": 900, "hour": 3600, "day": 86400}
_SMALLER_UNIT = {"year": Span(12, "month"), "month": Span(30, "day"), "week": Span(7, "day")}
_MAY_FOLLOW_EVERY = "days|part|month|date|nth|n|minute|hour|ymd|lunar_day"
PERIOD_UNITS = "unit:week|unit:month|unit:quarter|unit:year"


def read_span(reader: Reader) -> Span | None:
    """Read a length of time: 5 minutes, 1h30m, 一个半小时, an hour and a half."""
    parts: list[Span] = []
    while part := _read_span_part(reader):
        parts.append(part)
        if reader.sees("and|comma", "n|count", "unit") and reader.peek(2).value != part.unit:
            if not reader.peek(1).is_attached or reader.peek(2).value not in _SECONDS:
                break
            reader.take("and|comma")
        elif not reader.peek().is_attached:
            break  # every 2 hours at 15 minutes
    if not parts:
        return None
    if len(parts) == 1:
        return _normal_span(*parts[0])
    sizes = [_SECONDS.get(part.unit, 0) for part in parts]
    if 0 in sizes or sizes != sorted(set(sizes), reverse=True):
        raise Refusal("schedule.two_schedules")
    return Span(sum(part.n * size for part, size in zip(parts, sizes, strict=True)), "second")


def _read_span_part(reader: Reader) -> Span | None:
    if found := reader.take_attached("n|count", "half", "unit"):
        return Span(found[0].value + 0.5, found[2].value)
    if found := reader.take_attached("n|count", "unit", "half"):
        return Span(found[0].value + 0.5, found[1].value)
    if found := reader.take_attached("n|count", "unit"):
        return Span(found[0].value, found[1].value)
    if found := reader.take("half", "unit"):
        return Span(0.5, found[1].value)
    return None


def _normal_span(n: float, unit: str) -> Span:
    """Return the span in whole days or longer units if it has a whole number of them, or else in seconds."""
    is_whole = n % 1 == 0
    if not is_whole and unit in _SMALLER_UNIT:
        return _normal_span(n * _SMALLER_UNIT[unit].n, _SMALLER_UNIT[unit].unit)
    if unit in _SECONDS and not (unit == "day" and is_whole):
        return Span(round(n * _SECONDS[unit], 3), "second")
    if not is_whole:
        raise Refusal("schedule.misplaced", value=f"{n:g}")
    return Span(n, unit)


def read_every(reader: Reader) -> Clause | None:
    """Read `every` with its length, or alone where it leads another clause, as in `every Monday`."""
    if not reader.take("every"):
        return None
    reader.phrase.recurring = True
    if span := read_span(reader) or _read_ordinal_span(reader):
        return _repeat(reader, span)
    if unit := reader.take("unit"):
        return _repeat(reader, _normal_span(1, unit[0].value))
    if reader.sees_attached("n|count", "days"):
        return _read_counted_days(reader)
    if reader.sees_attached("n|count", "part") and not reader.sees("n", "part:noon|part:midnight"):
        return _repeat(reader, _normal_span(reader.take("n|count")[0].value, "day"))
    return Clause("every") if reader.sees(_MAY_FOLLOW_EVERY) else None


def _read_ordinal_span(reader: Reader) -> Span | None:
    """Read the `3rd hour` of `every 3rd hour`. In `every 3rd day of the month` the ordinal is a date."""
    if not reader.sees_attached("nth", "unit") or reader.peek().value < 1:
        return None
    if reader.sees("nth", "unit:day"):
        following = reader.peek(2)
        if "of" in following.leads or following.kind == "month":
            return None
        if reader.phrase.periods or "month" in reader.kinds or reader.peek().value == 1:
            raise Refusal("schedule.which_nth")
    nth, unit = reader.take("nth", "unit")
    return _normal_span(nth.value, unit.value)


def _read_counted_days(reader: Reader) -> Clause:
    """Read the number of `every 2 Mondays`, which counts weeks, or of `every 3 working days`."""
    span = _normal_span(reader.take("n|count")[0].value, "week")
    if reader.peek().value not in ("weekday", *CALENDAR_KINDS) or span.unit != "week" or span.n < 2:
        return _repeat(reader, span)
    reader.set_once("stride", int(span.n))
    return Clause("stride", span.n)


def _repeat(reader: Reader, span: Span) -> Clause:
    phrase = reader.phrase
    phrase.recurring = True
    if span.n < 1:
        raise Refusal("schedule.too_short")
    if span.unit == "second":
        reader.set_once("step", span.n)
        return Clause("step", span.n)
    if phrase.periods.setdefault(span.unit, int(span.n)) != span.n and span.n != 1:
        raise Refusal("schedule.two_schedules")
    return Clause(f"every {span.unit}")


def read_count(reader: Reader) -> Clause | None:
    """Read how many runs a period has: twice a day, 5分钟一次, and the 一次 of 每天一次."""
    if count := reader.take_attached("n|count", "times"):
        if count[0].value != 1:
            reader.phrase.count = count[0].value
        span = read_span(reader)
        return _repeat(reader, span) if span else Clause("count")
    span = read_span(reader)
    if span and reader.sees("n|count", "times") and not _is_minute_of_the_hour(reader, span):
        return _repeat(reader, span)
    return None


def _is_minute_of_the_hour(reader: Reader, span: Span) -> bool:
    """Whether the span just read is the 30分 of 每小时30分执行一次."""
    return reader.peek(-1).text == "分" and span.n < 3600 and reader.phrase.step == 3600


def read_implied_period(reader: Reader) -> Clause | None:
    """Read the month, quarter or year that a day is counted in: `last day of the month`, 月底."""
    if not reader.sees("unit:month|unit:quarter|unit:year"):
        return None
    if reader.last_kind() not in ("date", "lunar") and not reader.sees("unit", "edge|nth|date"):
        return None
    return _repeat(reader, Span(1, reader.take("unit")[0].value))


def read_relative(reader: Reader) -> Clause | None:
    """Read a time that is counted from now: tomorrow, next week, this Friday, in 45 minutes, 3天后."""
    if ahead := reader.take("ahead"):
        reader.phrase.delay_names_a_day = True
        reader.set_once("delay", Span(ahead[0].value, "day"))
        return Clause("delay")
    if found := reader.take("shift", PERIOD_UNITS):
        reader.set_once("shift", Span(found[0].value, found[1].value))
        return Clause("shift")
    if reader.sees("shift", "days"):
        reader.set_once("shift", Span(reader.take("shift")[0].value, ""))
        return Clause("shift")
    is_first = reader.position == 0
    lead = reader.take("in|after")
    if sees_year(reader) or not (span := read_span(reader)):
        return None
    if reader.take("later") or lead:
        reader.set_once("delay", span)
        return Clause("delay")
    if is_first and reader.sees("end"):
        raise Refusal("schedule.every_or_in")
    return None


def sees_year(reader: Reader, offset: int = 0) -> bool:
    """Whether the next token is a number of four digits that no unit but `year` follows."""
    token = reader.peek(offset)
    if token.kind != "n" or len(token.text) != 4 or not isinstance(token.value, int) or token.value < 1000:
        return False
    return reader.sees("n", "unit:year", offset=offset) or not reader.sees_attached(
        "n", "unit", offset=offset
    )
