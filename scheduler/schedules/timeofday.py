"""The part of the grammar that reads times of day: 下午两点一刻, half past six, 9-5pm."""

from typing import NamedTuple

from scheduler.reasons import Refusal
from scheduler.schedules.cron import HOUR, MINUTE, SECOND
from scheduler.schedules.tokens import Cursor

# For each part of the day: the hours that may be said with it, and what they are on a 24-hour clock.
# Past 24 is the next day: Friday night at 1 is early on Saturday.
_AFTERNOON = {h: h % 12 + 12 for h in range(1, 24)}
_HOURS = {
    "": {h: h for h in range(25)},
    "am": {h: h % 12 for h in range(13)},
    "morning": {h: h for h in range(13)},
    "noon": {h: h + 12 * (h < 4) for h in (10, 11, 12, 13, 14, 1, 2, 3)},
    "pm": _AFTERNOON,
    "night": _AFTERNOON | {h: h % 12 + 24 for h in (0, 1, 2, 3, 4, 12, 24)},
    "midnight": {0: 0, 12: 0, 24: 24, 1: 1, 2: 2, 11: 23},
}


class Said(NamedTuple):
    """A time as it was said, before the times around it have lent it a part of the day."""

    hour: int
    seconds: int
    part: str
    text: str
    exact: bool  # written with a colon
    closes: bool = False  # it ends a range


def number(cursor: Cursor, field: str) -> int:
    """The token just taken, as a minute or a second."""
    limits = MINUTE if field == "minute" else SECOND
    return limits._replace(example="09:30").number(str(cursor.tokens[cursor.at - 1].value))


def read(cursor: Cursor, part: str) -> Said | None:
    start, seconds = cursor.at, _short(cursor)
    if cursor.sees("n", "past", "n|hour") or cursor.sees("n", "unit:minute", "past", "n|hour"):
        cursor.take("n")
        seconds = number(cursor, "minute") * 60
        cursor.take("unit:minute")
        cursor.take("past")
    if exact := cursor.take("clock"):
        hour, minute, second = exact[0].value
        seconds += MINUTE._replace(example="09:30").number(str(minute)) * 60
        seconds += SECOND._replace(example="09:30:15").number(str(second))
        cursor.take("oclock|unit:minute")
    elif found := cursor.take("hour"):
        hour = found[0].value
        seconds += _short(cursor) or _minutes(cursor)
    elif not cursor.sees("n", "unit|times") and (found := cursor.take("n")):
        hour = found[0].value
        if cursor.sees("n") and not cursor.sees("n", "month|unit|times"):  # eight thirty
            cursor.take("n")
            seconds += number(cursor, "minute") * 60
    else:
        cursor.at = start
        return None
    if hour not in _HOURS[""] or (hour == 24 and seconds > 0):
        raise HOUR._replace(example="18:30").refuse(str(hour))
    if suffix := cursor.take("suffix") or (
        hour == 12 and not part and cursor.take("part:noon|part:midnight")
    ):
        part = suffix[0].value
    text = "".join(token.text for token in cursor.tokens[start : cursor.at])
    return Said(int(hour), seconds, part, text, bool(exact))


def _short(cursor: Cursor) -> int:
    """差10分, quarter to."""
    if not cursor.take("short", "n"):
        return 0
    minutes = number(cursor, "minute")
    unit = cursor.take("unit:minute|unit:quarter_hour")
    return -minutes * (900 if unit and unit[0].value == "quarter_hour" else 60)


def _minutes(cursor: Cursor) -> int:
    """What follows 点."""
    if cursor.take("half"):
        return 1800
    if quarters := cursor.take("n:1|n:2|n:3", "unit:quarter_hour"):
        return int(quarters[0].value) * 900
    if cursor.sees("n", "times") or not (cursor.take("n") or cursor.take("in", "n")):
        return 0
    seconds = number(cursor, "minute") * 60
    cursor.take("unit:minute")
    if cursor.sees("n", "unit:second"):
        cursor.take("n")
        seconds += number(cursor, "second")
        cursor.take("unit")
    return seconds


def settle(times: list[Said], loose_part: str) -> list[int]:
    """Seconds of the day. 下午2点和4点 lends its part forward, `2 and 4pm` backward, `9 tonight` to all."""
    settled: list[int] = []
    lent = ""
    for time, following in zip(times, [*times[1:], None], strict=False):
        part = time.part or loose_part
        if not part and time.hour <= 12:
            if following and following.text.endswith("pm") and time.hour < following.hour % 12:
                part = "pm"
            elif time.hour in _HOURS.get(lent, ()) and (lent, time.hour) != ("am", 12):
                part = lent
        lent = time.part if time.part and not time.text.endswith("m") else "" if time.part else lent
        for each in ("morning", "pm") if part == "both" else (part,):
            if time.hour not in _HOURS[each]:
                raise Refusal("schedule.clash", value=time.text)
            second = _HOURS[each][time.hour] * 3600 + time.seconds
            # 9 to 5, and 上午9点和3点, go on into the afternoon.
            goes_on = not time.part and (part == "morning" or (time.closes and not time.exact))
            if goes_on and settled and 3600 <= second < settled[-1] <= 12 * 3600:
                second += 12 * 3600
            settled.append(second)
    return settled
