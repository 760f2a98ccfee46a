"""Rules for which days: 每周一三五, the 1st and 15th, the last Friday, in June, March 3."""

from scheduler.reasons import Refusal
from scheduler.schedules.cron import DATE, MONTH, YEAR
from scheduler.schedules.days import Pick
from scheduler.schedules.grammar.day_lists import (
    continue_day_numbers,
    read_date_picks,
    read_weekday_group,
    sees_day_number,
    wrapping_range,
)
from scheduler.schedules.grammar.frequency import sees_year
from scheduler.schedules.grammar.reader import Clause, Reader
from scheduler.schedules.phrase import NamedDay

_DATE, _MONTH, _YEAR = (field._replace(example="2030-01-15 09:00") for field in (DATE, MONTH, YEAR))


def read_days(reader: Reader) -> Clause | None:
    """Read one clause that selects days. `from` may lead it only if it is a range."""
    start = reader.position
    lead = reader.take("from|in")
    for rule in (_read_full_dates, _read_years, _read_months, _read_weekdays, _read_dates):
        position = reader.position
        if clause := rule(reader):
            is_range = any(token.kind in ("to", "until") for token in reader.tokens[start : reader.position])
            if lead and lead[0].kind == "from" and not is_range:
                raise Refusal("schedule.misplaced", value=lead[0].text)
            return clause
        reader.position = position
    return None


def read_full_date(reader: Reader) -> NamedDay | None:
    """Read a single day with its month, and its year if it has one, in any of the usual orders."""
    start = reader.position
    if found := reader.take("ymd"):
        year, month, day = found[0].value
        return _checked_day(year, month, day)
    year = read_year(reader) if reader.sees("n", "unit:year|month") else None
    if reader.sees("month") and sees_day_number(reader, 1):
        month_token, day_token = reader.take("month", "date|nth|n")
        if day_token.kind == "n" and not day_token.text.isascii():
            raise Refusal("schedule.which_calendar", value=month_token.text + day_token.text)
    elif reader.sees("nth|n", "month") and sees_day_number(reader, 0):
        day_token, month_token = reader.take("nth|n", "month")
    else:
        reader.position = start
        return None
    if year is None:
        skipped = 1 if reader.sees("comma") else 0
        if sees_year(reader, skipped) and "at" not in reader.peek(skipped).leads:
            reader.take("comma")
            year = read_year(reader)
    return _checked_day(year, month_token.value, day_token.value)


def _checked_day(year: int | None, month: int, day: int) -> NamedDay:
    if year is not None:
        _YEAR.number(str(year))
    return NamedDay(year, _MONTH.number(str(month)), _DATE.number(str(day)))


def _read_full_dates(reader: Reader) -> Clause | None:
    """Read a date with its month, and any more days of that month: March 1 and 15, 3月1日到5日."""
    day = read_full_date(reader)
    if not day or not day.month or not day.day:
        return None
    numbers = [day.day]
    if reader.peek(-1).kind in ("date", "nth", "n") and not sees_year(reader, -1):
        numbers = continue_day_numbers(reader, day.day)
        if numbers != sorted(numbers) and reader.sees("to", offset=-2):
            raise Refusal("schedule.two_schedules")  # 3月25日到5日 ends in another month
    phrase = reader.phrase
    if day.year:
        phrase.years.add(day.year)
    phrase.months.add(day.month)
    phrase.dates |= {Pick("day", n) for n in numbers}
    return Clause("full date", (day.year, day.month, frozenset(Pick("day", n) for n in numbers)))


def read_year(reader: Reader) -> int | None:
    if not sees_year(reader):
        return None
    year = _YEAR.number(str(reader.take("n")[0].value))
    reader.take("unit:year")
    return year


def _read_years(reader: Reader) -> Clause | None:
    """Read a year or a range of them. A word or a date must show that 2030 is not half past eight."""
    if not sees_year(reader):
        return None
    leads = reader.peek().leads
    is_marked = reader.sees("n", "unit:year") or reader.sees("n", "to", "n", "unit:year")
    is_led = reader.sees("in", offset=-1) or "of" in leads
    is_by_a_date = reader.last_kind(past_links=True) in ("month", "year") or reader.sees("n", "month")
    is_range = reader.sees("n", "to|until") and sees_year(reader, 2) and reader.peek().value >= _YEAR.low
    if not is_marked and ("at" in leads or not (is_led or is_by_a_date or is_range)):
        return None
    first = last = read_year(reader) or 0
    if reader.sees("to|until") and sees_year(reader, 1):
        reader.take("to|until")
        last = read_year(reader) or 0
    if last < first:
        raise _YEAR.refuse(f"{first}-{last}", "schedule.backwards", fixed=f"{last}-{first}")
    reader.phrase.years.update(range(first, last + 1))
    return Clause("year", (first, last))


def read_month_range(reader: Reader) -> list[int]:
    """Read a month or a range of months."""
    if not (first := reader.take("month")):
        return []
    last = reader.take("to|until", "month") or first
    return wrapping_range(first[0].value, last[-1].value, _MONTH)


def _read_months(reader: Reader) -> Clause | None:
    if not (months := read_month_range(reader)):
        return None
    reader.phrase.months.update(months)
    return Clause("month", frozenset(months))


def _read_weekdays(reader: Reader) -> Clause | None:
    token = reader.peek()
    if not (picks := read_weekday_group(reader)):
        return None
    phrase = reader.phrase
    phrase.weekdays |= picks
    if "plural" in token.leads:
        phrase.recurring = True
    if token.value == "weekday":
        phrase.any_weekday = True
    return Clause("weekday", picks)


def _read_dates(reader: Reader) -> Clause | None:
    picks = read_date_picks(reader)
    if not picks:
        return None
    reader.phrase.dates |= picks
    if "plural" in reader.peek(-1).leads:
        reader.phrase.recurring = True
    return Clause("date", picks)
