"""Rules for times of day: 下午两点一刻, half past six, 9-5pm, and the minutes past each hour."""

from scheduler.reasons import Refusal
from scheduler.schedules.cron import HOUR, MINUTE, SECOND, YEAR
from scheduler.schedules.grammar.hours import SpokenTime, agrees
from scheduler.schedules.grammar.reader import Clause, Reader
from scheduler.schedules.tokens import Token
from scheduler.schedules.zones import DAY

_HOUR = HOUR._replace(example="18:30")
_MINUTE = MINUTE._replace(example="09:30")
_SECOND = SECOND._replace(example="09:30:15")
_DAY_CLAUSES = ("every day", "every week", "weekday", "delay", "full date", "date", "lunar")


def read_times(reader: Reader) -> Clause | None:
    """Read a time of day, or a range of two."""
    is_start = bool(reader.take("from|after"))
    first_token = reader.peek()
    is_plain_number = reader.sees("n") and not is_start and not _is_shown_to_be_an_hour(reader)
    if is_plain_number and not _stands_beside_days(reader):
        return None
    if not (time := _read_time(reader)):
        return None
    times = [time]
    after_first = reader.position
    if reader.take("to|until"):
        reader.take("ahead:1")
        if not reader.sees("n", "month") and (end := _read_time(reader)):
            times.append(end._replace(ends_window=True))
        else:
            reader.position = after_first
    reader.times += times
    reader.phrase.time_positions.append((first_token.start, reader.peek(-1).end))
    reader.take("onward")
    return Clause("plain hour" if is_plain_number else "time", tuple(times))


def _is_shown_to_be_an_hour(reader: Reader) -> bool:
    """Whether a word says that the next number is an hour: `at 9`, `9pm`, `9 to 5`, `9, 1 and 5pm`."""
    token = reader.peek()
    if "at" in token.leads or reader.sees("n", "suffix|past|part:noon|part:midnight"):
        return True
    if reader.sees("n", "unit:minute", "past"):
        return True
    if reader.sees_attached("n", "n", "suffix") and len(reader.peek(1).text) > 1:  # eight thirty pm
        return True
    if not token.leads.isdisjoint(("on", "the", "of")):
        return False
    last_kind = reader.last_kind(past_links=True)
    if last_kind in ("time", "plain hour"):
        # The 20 of 9点10和20 may be a minute.
        follows_minutes = reader.times[-1].form == "marked" and reader.times[-1].seconds != 0
        return reader.last_kind() in ("and", "comma") and not follows_minutes
    if reader.sees("n", "to|until", "n|clock|hour|part"):
        return True
    if last_kind in ("date", "full date", "month") or token.value > 12:
        return False
    last = reader.last_of_number_list()
    if last > 0 and reader.sees("n", "suffix", offset=last):
        return True
    return reader.sees_attached("n", "and|comma", "clock", offset=last)


def _stands_beside_days(reader: Reader) -> bool:
    """Whether a plain number stands where only an hour can: `daily 9`, `9 tomorrow`.

    `checks` then requires that the phrase has no other time.
    """
    if not reader.peek().leads <= {"filler", "of", "no_further"}:
        return False
    if reader.sees("n", "days|month") and reader.position > 0:
        return False
    if reader.position == 0:
        is_count = "plural" in reader.peek(1).leads and reader.peek(1).is_attached
        return not is_count and not reader.sees("n", "month")
    return reader.last_kind() != "every" and reader.last_kind(past_links=True) in _DAY_CLAUSES


def _read_time(reader: Reader) -> SpokenTime | None:
    """Read one time with the part of the day that is said before or after it."""
    names_the_day = reader.sees("days|ahead", offset=-1)
    part = reader.take("part")
    if not part:
        return _read_clock(reader)
    name = part[0].value
    if name in ("night", "late") and reader.take("part:am"):
        name = "late" if names_the_day else "am"  # 周五晚上凌晨1点 is on Saturday
    after_part = reader.position
    is_date = reader.sees_attached("n", "month") and "at" not in reader.peek().leads
    time = None if is_date else _read_clock(reader)
    if name in ("noon", "midnight") and (not time or (time.part and not agrees(name, time))):
        reader.position = after_part
        return SpokenTime(12, 0, name, part[0].text, "clock")
    if not time:
        return None
    if not time.part:
        return time._replace(part=name)
    if not agrees(name, time) or name == "both":
        raise Refusal("schedule.clash", value=f"{part[0].text} {time.text}")
    if name == "night" and names_the_day and time.part == "am" and time.hour % 12 <= 6:
        return time._replace(part="late")  # Friday night at 1am is on Saturday
    return time


def _read_clock(reader: Reader) -> SpokenTime | None:
    start = reader.position
    seconds = _read_minutes_before(reader) or _read_minutes_past(reader)
    if clock := reader.take("clock"):
        form, (hour, minute, second) = "clock", clock[0].value
        seconds += _MINUTE.number(str(minute)) * 60 + _SECOND.number(str(second))
        if reader.peek().is_attached:
            reader.take("mark:hour|unit:minute")
    elif marked := reader.take("hour"):
        form, hour = "marked", marked[0].value
        seconds += _read_minutes_before(reader) or _read_minutes_after_mark(reader)
    elif reader.sees("n") and not reader.sees_attached("n", "unit|times"):
        form, hour, minute = _read_number(reader)
        seconds += minute * 60
    else:
        reader.position = start
        return None
    if hour not in range(25) or (hour == 24 and seconds > 0):
        raise _HOUR.refuse(str(hour))
    suffix = reader.take("suffix")
    if not suffix and hour == 12 and not reader.sees("part", "n|hour|clock"):
        suffix = reader.take("part:noon|part:midnight")
    part = suffix[0].value if suffix else ""
    if part == "morning" and hour == 12:
        part = "am"
    text = "".join(token.text for token in reader.tokens[start : reader.position])
    return SpokenTime(int(hour), seconds, part, text, form, has_suffix=bool(suffix))


def _read_number(reader: Reader) -> tuple[str, float, int]:
    """Read `9`, `eight thirty`, `1530` or `9.30`, and return its form, hour and minute."""
    has_lead = reader.sees("from|to|until", offset=-1) or "at" in reader.peek().leads
    token = reader.take("n")[0]
    digits = token.text.replace(".", "") if token.text[-3:-2] == "." else token.text
    if digits.isascii() and digits.isdigit() and len(digits) in (3, 4):
        may_be_a_year = YEAR.low <= token.value <= YEAR.high and "at" not in token.leads
        is_clear = has_lead or len(digits) == 4 or reader.sees("suffix")
        if may_be_a_year or not is_clear or ("." in token.text and not has_lead and token.value % 1):
            raise Refusal("schedule.loose_number", value=token.text)
        return "clock", int(digits[:-2]), _MINUTE.number(digits[-2:])
    following = reader.peek()
    is_minute = following.kind == "n" and following.is_attached and len(following.text) > 1
    if is_minute and not reader.sees_attached("n", "month|unit|times"):
        return "number", token.value, _minute(reader.take("n")[0])
    return "number", token.value, 0


def _minute(token: Token) -> int:
    return _MINUTE.number(str(token.value))


def _read_minutes_before(reader: Reader) -> int:
    """Read 差10分 or `quarter to`, as a negative number of seconds."""
    if not (found := reader.take("short", "n")):
        return 0
    if reader.take("unit:quarter_hour"):
        return -_MINUTE.number(str(found[1].value * 15)) * 60
    reader.take("unit:minute")
    return -_minute(found[1]) * 60


def _read_minutes_past(reader: Reader) -> int:
    """Read the `ten past` of `ten past nine`, in seconds."""
    if not _sees_past_an_hour(reader):
        return 0
    found = reader.take("n", "past") or reader.take("n", "unit:minute", "past")
    return _minute(found[0]) * 60


def _sees_past_an_hour(reader: Reader) -> bool:
    for pattern in (("n", "past", "n|hour"), ("n", "unit:minute", "past", "n|hour")):
        if reader.sees_attached(*pattern) and "hour" not in reader.peek(len(pattern) - 2).text:
            return True
    return False


def _read_minutes_after_mark(reader: Reader) -> int:
    """Read what follows 点, in seconds: 半, 一刻, 过5分, 30分15秒. The 5分钟一次 after it is an interval."""
    if reader.sees("half") and not reader.sees("half", "unit"):
        reader.take("half")
        return 1800
    is_interval = reader.sees("n", "unit", "n", "times") and reader.peek(1).text.endswith("钟")
    if is_interval or not reader.peek().leads <= {"of"}:
        return 0
    if quarters := reader.take("n:1|n:2|n:3", "unit:quarter_hour"):
        return int(quarters[0].value) * 900
    if reader.sees("n", "times") or (
        reader.sees_attached("n", "unit") and not reader.sees("n", "unit:minute")
    ):
        return 0
    if not (found := reader.take("n") or reader.take("in", "n")):
        return 0
    seconds = _minute(found[-1]) * 60
    reader.take("unit:minute")
    if found := reader.take_attached("n", "unit:second"):
        seconds += _SECOND.number(str(found[0].value))
    return seconds


def read_part_of_day(reader: Reader) -> Clause | None:
    """Read a part of the day that stands apart from the time, as in `every morning on weekdays at 7`."""
    if reader.phrase.part_of_day or not (found := reader.take("part")):
        return None
    reader.phrase.part_of_day = found[0].value
    return Clause("part of day")


def read_offset(reader: Reader) -> Clause | None:
    """Read minutes past each hour or seconds past each minute: :30, 15 past, 第15分钟, at second 20."""
    phrase = reader.phrase
    start = reader.position
    if numbers := _read_offset_numbers(reader, "minute"):
        phrase.minutes.update(_MINUTE.number(str(n)) for n in numbers)
        return Clause("minute", tuple(numbers))
    reader.position = start
    if phrase.step == 60 and (numbers := _read_offset_numbers(reader, "second")):
        phrase.seconds.update(_SECOND.number(str(n)) for n in numbers)
        return Clause("second", tuple(numbers))
    return None


def _read_offset_numbers(reader: Reader, unit: str) -> list[int]:
    if unit == "minute" and (found := reader.take("minute")):
        return [found[0].value]
    if _sees_past_an_hour(reader):
        return []
    is_named_first = reader.sees_attached(f"unit:{unit}", "n") and reader.take("unit")
    first = reader.peek()
    is_hourly = unit == "minute" and reader.phrase.step == 3600 and reader.last_kind() == "step"
    is_marked = reader.sees("nth") or reader.sees("unit|past", offset=reader.last_of_number_list() + 1)
    if not (is_named_first or is_hourly or is_marked) or not reader.take("n|nth"):
        return []
    numbers = [first.value]
    while reader.sees_attached("and|comma", "n|nth") and not reader.sees("n", "suffix|to", offset=1):
        numbers.append(reader.take("and|comma", "n|nth")[1].value)
    if is_named_first:
        return numbers
    has_unit = reader.peek().is_attached and reader.take(f"unit:{unit}")
    if reader.take("past") or (has_unit and first.kind == "nth"):
        return numbers
    if has_unit:
        is_length = "filler" in first.leads and reader.peek(-1).text != "分"  # 每小时运行10分钟
        return numbers if reader.phrase.step and not is_length else []
    # In `hourly at 15` the number is a minute.
    is_time = reader.sees("suffix|to|until|n|part|onward") or len(first.text) > 2
    return numbers if is_hourly and "at" in first.leads and first.kind == "n" and not is_time else []


def open_window(reader: Reader) -> None:
    """Turn the one time of a phrase with an interval into a range of hours, if it says that it is a start.

    每天9点开始每2小时 runs from 9:00 to the end of each day. Without 开始 the time could as well be the only
    hour in which the interval applies, so the phrase is refused.
    """
    phrase = reader.phrase
    if not phrase.step or len(phrase.times) != 1:
        return
    index = max(n for n, clause in enumerate(reader.clauses) if clause.kind in ("time", "plain hour"))
    is_start = any(token.kind in ("from", "after", "onward") for token in reader.clauses[index].tokens)
    is_part_of_a_bound = index > 0 and reader.clauses[index - 1].kind == "bound"
    if phrase.weekdays or "day" in phrase.periods:
        if not is_start or is_part_of_a_bound:
            raise Refusal("schedule.needs_hours")
        phrase.windows.append((phrase.times.pop(), DAY - 1))
    elif not (is_start or phrase.first) and phrase.step < 3600:
        raise Refusal("schedule.needs_hours")
