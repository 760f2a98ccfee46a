"""Puts spoken hours on the 24-hour clock. A part of the day may speak for its neighbours: 下午2点和4点."""

from typing import NamedTuple

from scheduler.reasons import Refusal
from scheduler.schedules.phrase import Phrase

_HOUR = 3600
_NOON = 12 * _HOUR

# For each part of the day: the hours that may be said with it, and what they are on a 24-hour clock.
# Past 24 is the next day: Friday night at 1 is early on Saturday.
_AFTERNOON = {hour: hour % 12 + 12 for hour in range(1, 24)}
_NIGHT = _AFTERNOON | {hour: hour % 12 + 24 for hour in (0, 1, 2, 3, 4, 12, 24)}
_HOURS = {
    "": {hour: hour for hour in range(25)},
    "am": {hour: hour % 12 for hour in range(13)},
    "morning": {hour: hour for hour in range(13)},
    "noon": {10: 10, 11: 11, 12: 12, 13: 13, 14: 14, 1: 13, 2: 14, 3: 15},
    "pm": _AFTERNOON,
    "night": _NIGHT,
    "late": _NIGHT | {5: 29, 6: 30},
    "midnight": {0: 0, 12: 0, 24: 24, 1: 1, 2: 2, 11: 23},
}


class SpokenTime(NamedTuple):
    """A time as it was said, before the times around it have lent it a part of the day."""

    hour: int
    seconds: int  # past the hour; negative for "quarter to"
    part: str
    text: str
    form: str  # `clock` (9:30), `marked` (9点), or `number` (9)
    has_suffix: bool = False  # its part of the day came after it, as in 9pm
    ends_window: bool = False

    @property
    def is_unsure(self) -> bool:
        """Whether the hour could be in either half of the day. 09:30 cannot."""
        return not self.part and 1 <= self.hour <= 12 and not self.text.startswith("0")


def resolve(times: list[SpokenTime], phrase: Phrase) -> None:
    """Fill in the phrase's `times` and `windows` from the times as they were said."""
    _check_part_of_day(times, phrase.part_of_day)
    previous: int | None = None
    lent = ""
    for index, time in enumerate(times):
        part = time.part or phrase.part_of_day or _borrowed_part(times, index, lent)
        if part == "both":
            if any(each.ends_window for each in times):
                raise Refusal("schedule.clash", value=time.text)
            phrase.times += [_second_of_day(time, "morning"), _second_of_day(time, "pm")]
        elif time.ends_window:
            start = phrase.times.pop()
            previous = _end_of_window(time, part, start, times[index - 1])
            phrase.windows.append((start, previous))
        else:
            previous = _listed_time(time, part, previous, times[index - 1])
            phrase.times.append(previous)
            if time.is_unsure and not part:
                phrase.unsure_times.append(previous)
        if time.part:
            lent = "" if time.has_suffix and time.part in ("am", "pm") else time.part
    phrase.says_midnight = any(time.part == "midnight" for time in times)


def _second_of_day(time: SpokenTime, part: str) -> int:
    if time.hour not in _HOURS[part]:
        raise Refusal("schedule.clash", value=time.text)
    return _HOURS[part][time.hour] * _HOUR + time.seconds


def _borrowed_part(times: list[SpokenTime], index: int, lent: str) -> str:
    """Return the part of the day from a neighbour: backward in `2 and 4pm`, forward in 下午2点和4点."""
    time = times[index]
    if time.hour > 12:
        return ""
    if index + 1 < len(times):
        following = times[index + 1]
        if following.has_suffix and following.part in ("pm", "night") and time.hour < following.hour % 12:
            return "pm" if time.is_unsure else ""
    if time.hour in _HOURS.get(lent, ()) and (lent, time.hour) != ("am", 12):
        return lent
    return ""


def _listed_time(time: SpokenTime, part: str, previous: int | None, before: SpokenTime) -> int:
    second = _second_of_day(time, part)
    if time.part or previous is None or not _HOUR <= second < previous:
        return second
    if part == "morning" and second + _NOON > previous:
        return second + _NOON  # 上午9点和3点 goes on into the afternoon
    if not part and before.has_suffix and time.form == "number" and time.is_unsure:
        first, other = (
            f"{hour % 24:02}:{time.seconds // 60 % 60:02}" for hour in (time.hour, time.hour + 12)
        )
        raise Refusal("schedule.which_half", value=time.text, first=first, second=other)  # 9pm and 11
    return second


def _end_of_window(time: SpokenTime, part: str, start: int, opening: SpokenTime) -> int:
    """Return the end of a range of hours. With no part of the day of its own, it is the first that fits."""
    second = _second_of_day(time, part)
    if time.part or second > start or not 1 <= time.hour <= 12:
        return second
    if part in ("pm", "night", "late"):
        return _second_of_day(time, "am")  # 晚上10点到6点
    may_be_afternoon = part == "morning" or time.form != "clock" or (opening.has_suffix and time.is_unsure)
    if may_be_afternoon and opening.hour <= 12 and second < start < second + _NOON:
        return second + _NOON  # 9 to 5
    return second


def _check_part_of_day(times: list[SpokenTime], part: str) -> None:
    """Refuse a part of the day that no time takes and none agrees with, as in `every morning at 7pm`."""
    if not part or any(not time.part for time in times):
        return
    for time in times:
        if not agrees(part, time):
            raise Refusal("schedule.clash", value=time.text)
    if part == "both" and len(times) == 1:
        raise Refusal("schedule.how_many")


def agrees(part: str, time: SpokenTime) -> bool:
    """Whether a time with its own part of the day can lie in this part as well."""
    if "both" in (part, time.part):
        return True
    hour = _second_of_day(time, time.part) // _HOUR % 24
    if part in ("am", "morning"):
        return hour <= 12
    if part in ("night", "late"):
        return hour <= 7 or hour >= 16
    if part == "pm":
        return hour >= 12
    return hour in _HOURS[part].values()
