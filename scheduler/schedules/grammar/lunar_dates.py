"""The rule for dates of the lunar calendar."""

from scheduler.schedules.cron import DATE, MONTH
from scheduler.schedules.grammar.day_lists import sees_day_number
from scheduler.schedules.grammar.reader import Clause, Reader
from scheduler.schedules.lunar import LunarDate

_MONTH = MONTH._replace(example="农历八月十五20点")
_LUNAR_DAY = DATE._replace(high=30, example="农历八月十五20点")


def read_lunar(reader: Reader) -> Clause | None:
    """Read a lunar date, and any more days of its month: 八月十五, 初一和十五, 腊月最后一天."""
    if not reader.is_lunar:
        return None
    if found := reader.take("ymd"):
        if found[0].value[0] is not None:
            return None
        month, days = found[0].value[1], [found[0].value[2]]
    else:
        month = _MONTH.number(str(reader.take("month")[0].value)) if reader.sees("month") else 0
        if not month and reader.sees("n") and reader.last_kind() != "every month":
            return None
        days = []
        while day := _read_lunar_day(reader):
            days.append(day)
            if reader.sees("and|comma", "lunar_day") or (
                reader.sees("and|comma") and sees_day_number(reader, 1)
            ):
                reader.take("and|comma")
            elif not reader.sees("lunar_day"):
                break
    if not days:
        return None
    dates = {LunarDate(month, day if day == -1 else _LUNAR_DAY.number(str(day))) for day in days}
    reader.phrase.lunar |= dates
    return Clause("lunar", frozenset(dates))


def _read_lunar_day(reader: Reader) -> int | None:
    if found := reader.take("lunar_day") or reader.take("edge") or reader.take("nth:1|nth:-1", "unit:day"):
        return int(found[0].value)
    if sees_day_number(reader, 0):
        return _LUNAR_DAY.number(str(reader.take("date|nth|n")[0].value))
    return None
