"""Rules for when a schedule starts and ends: starting tomorrow, 从下周一起, until March 12, for 3 weeks."""

from scheduler.reasons import Refusal
from scheduler.schedules.cron import DATE, MONTH
from scheduler.schedules.grammar.dates import read_full_date, read_year
from scheduler.schedules.grammar.day_lists import NAMED_WEEKDAY, sees_day_number
from scheduler.schedules.grammar.frequency import PERIOD_UNITS, read_span, sees_year
from scheduler.schedules.grammar.reader import Clause, Reader
from scheduler.schedules.phrase import NamedDay, Span
from scheduler.schedules.tokens import Token

_LISTED_DAYS = ("weekday", "date", "full date", "month")


def read_bounds(reader: Reader) -> Clause | None:
    """Read a first day, a last day, or both. `from Monday to Friday` is neither, but a range of weekdays."""
    if reader.last_kind() == "every":
        if (
            reader.sees("ymd|month|n")
            and read_full_date(reader)
            and reader.take("to")
            and read_full_date(reader)
        ):
            raise Refusal("schedule.two_schedules")
        return None
    if reader.take("until|to"):
        last = _read_day(reader)
        if not last or not _is_one_day(last):
            return None
        reader.set_once("last", last)
        return Clause("bound")
    lead = reader.take("from")
    if not lead and reader.last_kind() == "every month" and reader.sees("unit", "edge"):
        return None  # the 月底 of 每月月底
    if not (first := _read_day(reader)):
        return None
    is_dated = first.month or first.ahead or first.period
    if not lead and reader.last_kind(past_links=True) in _LISTED_DAYS and _is_in_a_list(reader, first):
        return None
    if (lead or is_dated) and (last := _read_end_of_range(reader, first)):
        reader.set_once("last", last)
    elif not reader.take("onward"):
        if not lead and not _sees_time_then_onward(reader, first):
            return None
        if _continues_as_range(reader, first):
            return None
    reader.set_once("first", first)
    return Clause("bound")


def _is_in_a_list(reader: Reader, day: NamedDay) -> bool:
    """Whether the day goes on a list before it, as the Friday of `Monday and Friday until June 1` does."""
    if reader.last_kind() == "and":
        return True
    return day.weekday is not None and not day.period and reader.last_kind(past_links=True) == "weekday"


def _sees_time_then_onward(reader: Reader, first: NamedDay) -> bool:
    """Whether this is the 下周一 of 下周一9点开始每天, where 开始 speaks of the day as well as the time."""
    if not (first.ahead or first.period or (first.month and first.day)) or reader.clauses:
        return False
    offset = 0
    while reader.sees("part|hour|clock|half|n|unit:minute", offset=offset):
        offset += 1
    return reader.sees("onward", "every", offset=offset)


def _read_end_of_range(reader: Reader, first: NamedDay) -> NamedDay | None:
    start = reader.position
    last = _read_day(reader) if _is_one_day(first) and reader.take("to|until") else None
    if last and _is_one_day(last) and (last.month or last.ahead or last.period or first.ahead):
        return last
    reader.position = start
    return None


def _continues_as_range(reader: Reader, first: NamedDay) -> bool:
    """Whether what was read as a first day begins a range of weekdays, dates, months or years."""
    if reader.sees("to"):
        return True
    if first.ahead or (first.month and first.day):
        return False
    return reader.sees("until", "days|date|nth|n") or (
        reader.sees("until", "month") and not sees_day_number(reader, 2)
    )


def _is_one_day(day: NamedDay) -> bool:
    """Whether it is a single day. `until June` is not taken, because it may or may not include June."""
    return day.day is not None or day.weekday is not None or day.ahead is not None


def _read_day(reader: Reader) -> NamedDay | None:
    """Read a day, or a week, month or year that stands for its first day."""
    start = reader.position
    for rule in (
        _read_dated_day,
        _read_day_ahead,
        _read_day_of_period,
        _read_month_or_year,
        _read_next_such_day,
    ):
        if day := rule(reader):
            return day
        reader.position = start
    return None


def _read_dated_day(reader: Reader) -> NamedDay | None:
    """Read `March 12` or `Friday, March 12`."""
    weekday = reader.take(NAMED_WEEKDAY, "comma") or reader.take(NAMED_WEEKDAY)
    day = read_full_date(reader)
    if day and weekday:
        return day._replace(weekday=weekday[0].value)
    return day


def _read_day_ahead(reader: Reader) -> NamedDay | None:
    """Read `tomorrow`, `in 3 days` or 3天后."""
    if ahead := reader.take("ahead"):
        return NamedDay(ahead=Span(ahead[0].value, "day"))
    lead = reader.take("in")
    span = None if sees_year(reader) else read_span(reader)
    if span and span.unit != "second" and (lead or reader.take("later")):
        return NamedDay(ahead=span)
    return None


def _read_leading_edge(reader: Reader) -> list[Token]:
    """Read `the end of` or `the start of`. The Chinese 底 and 初 follow their period instead."""
    return reader.take("edge") if reader.peek().text.isascii() else []


def _read_day_of_period(reader: Reader) -> NamedDay | None:
    """Read `next month`, `next Monday`, 下周一, 下个月5号, 明年3月, 月底 or `the end of next month`."""
    if found := reader.take("shift:0|shift:1", NAMED_WEEKDAY):
        is_next = found[0].value == 1
        return NamedDay(weekday=found[1].value, period=Span(1, "") if is_next else None)
    edge = _read_leading_edge(reader)
    if found := reader.take("shift", PERIOD_UNITS):
        period = Span(found[0].value, found[1].value)
    elif (edge or reader.sees("unit", "edge")) and (found := reader.take(PERIOD_UNITS)):
        period = Span(0, found[0].value)
    else:
        return None
    if edge := edge or reader.take("edge"):
        return NamedDay(day=edge[0].value, period=period)
    if period.unit == "week" and (weekday := reader.take(NAMED_WEEKDAY)):
        return NamedDay(weekday=weekday[0].value, period=period)
    if period.unit == "month" and (date := reader.take("date")):
        return NamedDay(day=DATE.number(str(date[0].value)), period=period)
    if period.unit == "year" and reader.sees("month"):
        day = read_full_date(reader) or _read_month_or_year(reader)
        return day._replace(period=period) if day else None
    return NamedDay(period=period)


def _read_month_or_year(reader: Reader) -> NamedDay | None:
    """Read `June`, `June 2030`, 2030年, 6月底 or `the end of June`."""
    edge = _read_leading_edge(reader)
    year = read_year(reader) if reader.peek().value not in range(1970) else None
    month = None
    if found := reader.take("month"):
        month = MONTH.number(str(found[0].value))
        if year is None and "at" not in reader.peek().leads:
            year = read_year(reader)
    if not (year or month):
        return None
    edge = edge or reader.take("edge")
    if not edge:
        return NamedDay(year, month)
    if month is None and edge[0].value == -1:
        month = 12
    return NamedDay(year, month, edge[0].value)


def _read_next_such_day(reader: Reader) -> NamedDay | None:
    """Read `Friday` or `the 20th`, which is the next such day."""
    if weekday := reader.take(NAMED_WEEKDAY):
        is_several = reader.sees("days") or "plural" in weekday[0].leads
        return None if is_several else NamedDay(weekday=weekday[0].value)
    if reader.sees("date|nth") and sees_day_number(reader, 0):
        return NamedDay(day=DATE.number(str(reader.take("date|nth")[0].value)))
    return None


def read_limit(reader: Reader) -> Clause | None:
    """Read how long a schedule lasts: for 3 times, for 2 weeks, 共5次, 连续3天."""
    if not reader.take("for"):
        return None
    runs = reader.take_attached("n|count", "times")
    limit = Span(runs[0].value, "run") if runs else read_span(reader)
    if not limit or limit.n < 1 or limit.n % 1:
        return None
    if limit.unit == "second":
        raise Refusal("schedule.limit_within_day")
    reader.set_once("limit", limit)
    return Clause("limit")
