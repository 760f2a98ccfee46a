"""Rules for the days that a schedule leaves out: except Sundays, 除了1号, 节假日除外.

The hard part is where an exception ends. In 周一到周五，节假日除外 only the holidays are left out, and in
周六，周日除外 both days are. A list whose extent is not clear is refused.
"""

from typing import NamedTuple

from scheduler.reasons import Refusal
from scheduler.schedules.days import EVERY_WEEKDAY, Pick
from scheduler.schedules.grammar.dates import read_full_date, read_month_range
from scheduler.schedules.grammar.day_lists import read_date_picks, read_weekday_group, sees_comma_then_on
from scheduler.schedules.grammar.reader import Clause, Reader
from scheduler.schedules.phrase import NamedDay, Span

_DAYS_OFF = frozenset([Pick("sat"), Pick("sun"), Pick("holiday"), Pick("non_trading")])
_WORKING_DAYS = frozenset([Pick("workday"), Pick("trading")])


class _Item(NamedTuple):
    """One entry in a list of days."""

    kind: str  # weekday, date, month or day
    picks: frozenset[Pick] = frozenset()
    months: tuple[int, ...] = ()
    days: tuple[NamedDay, NamedDay] | None = None  # from and to
    link: str = ""  # what joins it to the entry before: and, comma, or nothing

    @property
    def is_day_off(self) -> bool:
        return self.kind == "weekday" and self.picks <= _DAYS_OFF

    @property
    def is_most_days(self) -> bool:
        """Whether it is so many days that it is more likely the schedule than an exception to it."""
        return len(self.picks) >= 5 or not self.picks.isdisjoint(_WORKING_DAYS)


def read_leading(reader: Reader) -> Clause | None:
    """Read `except …` or 除了…, with or without a closing 以外."""
    if not reader.take("except"):
        return None
    reader.take("every")
    items = _read_items(reader)
    if not items and reader.sees("hour|clock|part|n|from"):
        raise Refusal("schedule.except_hours")
    if not items or reader.sees("to"):
        raise _unclear()
    is_closed = bool(reader.take("excepted")) or "close" in reader.peek().leads
    if any(item.link == "" and item.kind != items[0].kind for item in items[1:]):
        raise _unclear()  # except Sundays in June
    if not is_closed and _may_run_on(reader, items):
        raise _unclear()
    _leave_out(reader, items)
    return Clause("exception" if is_closed else "open exception")


def _may_run_on(reader: Reader, items: list[_Item]) -> bool:
    """Whether a list after `except` may have run on into the schedule's own days: 除了周三，周一到周五9点."""
    if any(not item.link and (len(item.picks) > 1 or item.is_most_days) for item in items[1:]):
        return True
    if len(items) < 2 or items[-1].link == "and":
        return any(items[index].is_most_days for index in _breaks(items))
    if items[-1].kind != items[0].kind:
        return True
    has_own_days = reader.phrase.recurring or bool(reader.phrase.weekdays)
    if has_own_days and reader.sees("end"):
        return False
    if any(item.is_most_days for item in items[1:]):
        return True
    if has_own_days or reader.sees("every") or reader.sees("comma", "every"):
        return False
    return not all(item.is_day_off for item in items)


def read_trailing(reader: Reader) -> Clause | None:
    """Read …除外. The list before it may begin with the schedule's own days."""
    if "excepted" not in reader.kinds or reader.position < reader.no_trailing_exception_before:
        return None
    is_attached = "open" not in reader.peek().leads
    before = reader.last_kind() if is_attached else ""
    items = _read_items(reader)
    if not items:
        return None
    if not reader.take("excepted"):
        reader.no_trailing_exception_before = reader.position
        return None
    if before in ("shift", "year", "delay"):
        raise _unclear()  # 下周五除外
    split = _first_excepted(reader, items, is_led=before.startswith("every") and before != "every day")
    for item in items[:split]:
        if item.kind == "weekday":
            reader.phrase.weekdays |= item.picks
        elif item.kind == "date":
            reader.phrase.dates |= item.picks
        else:
            raise _unclear()
        reader.clauses.append(Clause(item.kind, item.picks, (reader.peek(-1),)))
    _leave_out(reader, items[split:])
    return Clause("exception")


def _first_excepted(reader: Reader, items: list[_Item], is_led: bool) -> int:
    """Return the index at which the exception begins. `is_led`: 每 or 每月 stands before the list."""
    breaks = _breaks(items)
    if not breaks:
        return 0
    if items[0].is_most_days:
        return breaks[0]
    if all(item.is_day_off for item in items) and not is_led:
        return 0
    phrase = reader.phrase
    has_own_days = "day" in phrase.periods or phrase.step or phrase.weekdays or phrase.dates
    is_plain_list = all(item.link or item.kind == items[0].kind for item in items[1:])
    if not is_led and is_plain_list and (has_own_days or _is_one_sort(items)):
        return 0
    own, last = items[: breaks[-1]], items[breaks[-1] :]
    if _is_one_sort(own) and all(item.is_day_off for item in last) and not _is_one_sort(items):
        return breaks[-1]
    raise _unclear()


def _breaks(items: list[_Item]) -> list[int]:
    """Return the indexes of the entries that no `and` ties to the one before."""
    return [index for index, item in enumerate(items) if index > 0 and item.link != "and"]


def _is_one_sort(items: list[_Item]) -> bool:
    """Whether the entries are all days off, all named weekdays, or all of one other kind."""
    if all(item.is_day_off for item in items):
        return True
    if all(item.kind == "weekday" for item in items):
        return all(item.picks <= EVERY_WEEKDAY for item in items)
    return len({item.kind for item in items}) == 1


def _read_items(reader: Reader) -> list[_Item]:
    items: list[_Item] = []
    link = ""
    end = reader.position
    each_has_on = "on" in reader.peek().leads  # except on Saturdays, on Sundays
    while item := _read_item(reader):
        items.append(item._replace(link=link))
        end = reader.position
        if not reader.peek().leads.isdisjoint(("open", "close", "on", "the")):
            break
        if sees_comma_then_on(reader) and not each_has_on:
            break
        if reader.take("and|or"):
            link = "and"
            reader.take("every")
        else:
            link = "comma" if reader.take("comma") else ""
    reader.position = end
    return items


def _read_item(reader: Reader) -> _Item | None:
    if reader.is_lunar and not reader.sees("days"):
        return None
    if reader.sees("in", "month"):
        reader.take("in")
    if first := _read_day(reader):
        last = first
        if reader.take("to"):
            if date := reader.take("date|nth"):
                last = first._replace(day=date[0].value)
            elif not (last := _read_day(reader) or NamedDay()).month:
                return None
            if "no_further" in reader.peek().leads and "except" in reader.kinds:
                raise _unclear()  # in 除了明天 到5月8日为止 the date may end the schedule
        return _Item("day", days=(first, last))
    if months := read_month_range(reader):
        return _Item("month", months=tuple(months))
    if picks := read_weekday_group(reader):
        return _Item("weekday", picks)
    if reader.sees("unit:month", "edge") or reader.sees("unit:month", "nth|date"):
        reader.take("unit")
    if picks := read_date_picks(reader):
        if "of" in reader.peek().leads and not reader.take("unit:month"):
            reader.take("every", "unit:month")
        return _Item("date", picks)
    return None


def _read_day(reader: Reader) -> NamedDay | None:
    if ahead := reader.take("ahead"):
        return NamedDay(ahead=Span(ahead[0].value, "day"))
    return read_full_date(reader)


def _leave_out(reader: Reader, items: list[_Item]) -> None:
    phrase = reader.phrase
    if any(item.kind == "date" for item in items) and any(item.kind == "day" for item in items):
        raise _unclear()  # in 除了10月1日和2日 the 2日 may be October's or every month's
    phrase.recurring = True
    for item in items:
        phrase.without |= item.picks
        phrase.without_months.update(item.months)
        if item.days:
            phrase.without_days.add(item.days)


def _unclear() -> Refusal:
    return Refusal("schedule.which_exception")
