"""Reads lists of weekdays and of days of the month, for the rules on days, bounds and exceptions."""

from scheduler.reasons import Refusal
from scheduler.schedules.cron import DATE, NTH, CronField
from scheduler.schedules.days import CALENDAR_KINDS, WEEKDAYS, Pick, weekday_picks
from scheduler.schedules.grammar.reader import LIST_LINKS, Reader

_DATE = DATE._replace(example="2030-01-15 09:00")
NAMED_WEEKDAY = "|".join(f"days:{name}" for name in WEEKDAYS)
_GROUPS = {"weekday": weekday_picks(range(5)), "weekend": weekday_picks((5, 6))}


def sees_day_number(reader: Reader, offset: int) -> bool:
    """Whether this token can be a date: it is not an hour, a length, or the `2nd` of 2nd Monday."""
    token = reader.peek(offset)
    if token.kind == "date":
        return True
    if token.kind == "nth":
        if token.value < 0 or token.text.startswith("第"):
            return False
        return not reader.sees_attached("nth", "days|unit", offset=offset)
    if token.kind != "n" or "at" in token.leads or len(token.text) > 3:
        return False
    return not reader.sees_attached("n", "suffix|unit|times|past", offset=offset)


def wrapping_range(first: int, last: int, field: CronField) -> list[int]:
    """Return the numbers from first to last, starting over at 1 if need be, as November to February does."""
    first, last = field.number(str(first)), field.number(str(last))
    return [(first - 1 + n) % field.high + 1 for n in range((last - first) % field.high + 1)]


def read_weekday_group(reader: Reader) -> frozenset[Pick]:
    """Read one weekday, a range of them, a run such as 周一三五, or a kind of day such as `workday`."""
    if not (found := reader.take("days")):
        return frozenset()
    name = found[0].value
    if name not in WEEKDAYS:
        return _GROUPS.get(name, frozenset([Pick(name)]))
    numbers = [WEEKDAYS.index(name)]
    while True:
        if found := reader.take("to|until", NAMED_WEEKDAY):
            length = (WEEKDAYS.index(found[1].value) - numbers[-1]) % 7
            numbers += [numbers[-1] + n + 1 for n in range(length)]
        elif reader.sees(NAMED_WEEKDAY) and len(reader.peek().text) == 1:
            numbers.append(WEEKDAYS.index(reader.take("days")[0].value))
        else:
            return weekday_picks(numbers)


def read_date_picks(reader: Reader) -> frozenset[Pick]:
    """Read days counted within a month: 1号到5号, day 20, the 1st and 15th, the last working day, 月底."""
    if edge := reader.take("edge"):
        # 月初第一个工作日 names one day, not two.
        if reader.sees("nth", "days|unit:day") and (reader.peek().value < 0) == (edge[0].value < 0):
            return _read_ordinals(reader)
        return frozenset([Pick("day", edge[0].value)])
    if reader.sees("nth"):
        return _read_ordinals(reader)
    if reader.sees_attached("unit:day", "n"):
        reader.take("unit")
    elif not reader.sees("date") and not _sees_unmarked_dates(reader):
        return frozenset()
    first = _DATE.number(str(reader.take("date|n")[0].value))
    return frozenset(Pick("day", n) for n in continue_day_numbers(reader, first))


def _sees_unmarked_dates(reader: Reader) -> bool:
    """Whether plain numbers here are dates: `1 and 15 March`, `15 of every month`, `monthly on 15`."""
    if not reader.sees("n") or not sees_day_number(reader, 0):
        return False
    if not reader.peek().leads.isdisjoint(("on", "the")) and "month" in reader.phrase.periods:
        return True
    offset = reader.last_of_number_list() + 1
    if reader.sees("month", offset=offset):
        return True
    is_month = reader.sees("every", "unit:month", offset=offset) or reader.sees("unit:month", offset=offset)
    return is_month and "of" in reader.peek(offset).leads


def continue_day_numbers(reader: Reader, first: int) -> list[int]:
    """Read the rest of a list of days of the month, such as the `, 3 and 5 to 7` after a 1."""
    numbers = [first]
    while reader.sees(LIST_LINKS) and sees_day_number(reader, 1):
        is_new_date = reader.sees("month", offset=2) and reader.sees("month", offset=-2)
        if is_new_date or sees_comma_then_on(reader) or _sees_hours(reader, 1):
            break
        link, token = reader.take(LIST_LINKS, "date|nth|n")
        if link.kind in ("to", "until"):
            numbers += wrapping_range(numbers[-1], token.value, _DATE)[1:]
        else:
            numbers.append(_DATE.number(str(token.value)))
    return numbers


def sees_comma_then_on(reader: Reader) -> bool:
    """Whether `, on` comes next. It starts a new clause, where a comma alone would go on with a list."""
    return reader.sees("comma") and "on" in reader.peek(1).leads


def _sees_hours(reader: Reader, offset: int) -> bool:
    """Whether a plain number after a comma may be an hour, as in `March 5, 9` or `March 5, 9 to 5pm`."""
    if not reader.sees("comma", "n", offset=offset - 1):
        return False
    last = reader.last_of_number_list(offset)
    if reader.sees("n", LIST_LINKS, "clock|hour|part", offset=last):
        return "at" not in reader.peek(last + 2).leads
    if reader.sees("n", "end", offset=offset):
        is_after_one_date = not reader.sees(f"{LIST_LINKS}|unit:day", offset=offset - 3)
        return is_after_one_date and not reader.times
    return reader.sees("n", "suffix", offset=last)


def _read_ordinals(reader: Reader) -> frozenset[Pick]:
    """Read ordinals and what they count. With nothing to count, English ordinals are dates."""
    first = reader.peek()
    if found := reader.take_attached("nth:-1", "n", "unit:day|days"):
        reader.position -= 1
        nths = [-n for n in range(1, _DATE.number(str(found[1].value)) + 1)]  # the last 3 days
    else:
        nths = _read_ordinal_list(reader)
    if reader.take("unit:day"):
        return frozenset(Pick("day", n) for n in nths)
    if not reader.sees("days") or not reader.peek().is_attached:
        # Neither "the first week" nor "last June" is a date.
        counts_something_else = reader.peek().is_attached and reader.sees(
            "unit|month" if nths == [-1] else "unit"
        )
        if counts_something_else or not first.text.isascii():
            raise Refusal("schedule.misplaced", value=first.text)
        return frozenset(Pick("day", n) for n in nths)
    if min(nths) < 0 and max(nths) > NTH.high:
        raise Refusal("schedule.which_nth")  # in "the 15th and last working day" the 15th may be a date
    if reader.peek().value in ("weekday", *CALENDAR_KINDS):
        kind = reader.take("days")[0].value
        return frozenset(Pick(kind, n) for n in nths)
    if not reader.sees(NAMED_WEEKDAY):
        raise reader.misplaced()
    weekdays = read_weekday_group(reader)
    while reader.sees(NAMED_WEEKDAY) or reader.sees("and|comma", NAMED_WEEKDAY):
        reader.take("and|comma")
        weekdays |= read_weekday_group(reader)
    for n in nths:
        NTH.number(str(abs(n)))
    return frozenset(Pick(pick.kind, n) for pick in weekdays for n in nths)


def _read_ordinal_list(reader: Reader) -> list[int]:
    """Read `1st, 2nd and last` or 第1、3. A plain number counts from the same end as the one before."""
    nths = [_checked_ordinal(reader.take("nth")[0].value)]
    while reader.sees(LIST_LINKS, "nth|n") and not sees_comma_then_on(reader):
        if reader.sees("n", offset=1):
            is_counted = reader.sees_attached("n", "days|unit:day", offset=1)
            if not is_counted and (not sees_day_number(reader, 1) or _sees_hours(reader, 1)):
                break
        link, token = reader.take(LIST_LINKS, "nth|n")
        value = _checked_ordinal(-token.value if token.kind == "n" and nths[-1] < 0 else token.value)
        if link.kind not in ("to", "until"):
            nths.append(value)
        elif value < 0 or nths[-1] < 0:
            raise Refusal("schedule.misplaced", value=token.text)
        else:
            nths += wrapping_range(nths[-1], value, _DATE)[1:]
    return nths


def _checked_ordinal(value: int) -> int:
    _DATE.number(str(abs(value)))
    return value
