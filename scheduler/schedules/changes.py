"""Tells whether a stored schedule is read differently now than when it was stored.

A job is stored with a `fingerprint` of its reading, which any later release can compare with its own. Release
0.1.0 stored none, so for its jobs `may_differ_from_first_release` looks for the wordings that it misread.
"""

import hashlib
import re
from dataclasses import fields, is_dataclass
from functools import lru_cache

from scheduler.reasons import Refusal
from scheduler.schedules import grammar
from scheduler.schedules.parsing import clean, split_as_of
from scheduler.schedules.schedule import Schedule
from scheduler.schedules.tokens import Token, tokenize

# The refusals of unclear phrases that release 0.1.0 guessed at.
_ONCE_GUESSED_AT = frozenset(
    f"schedule.{code}"
    for codes in (
        "clash except_hours how_many loose_number lunar misplaced needs_day needs_hours needs_time",
        "past_midnight too_many_ranges two_schedules",
        "which_calendar which_exception which_half which_nth which_unit which_year",
    )
    for code in codes.split()
)


def reading_changed(text: str, schedule: Schedule, stored_fingerprint: str | None) -> bool:
    """Whether a stored `text`, now read as `schedule`, may have meant something else when it was stored.

    A job whose zone was changed is not reported: its owner did that.
    """
    if stored_fingerprint is None:
        return schedule.rule is not None and may_differ_from_first_release(text)
    stored_zone = stored_fingerprint.partition(" ")[0]
    return stored_zone == schedule.tz and stored_fingerprint != fingerprint(schedule)


def may_have_been_accepted(refusal: Refusal) -> bool:
    """Whether a refusal is of a kind of unclear phrase that release 0.1.0 may have guessed at.

    A file that declares such a job has to load all the same. The job does not fire, and the clock alerts.
    """
    return refusal.code in _ONCE_GUESSED_AT


@lru_cache(maxsize=20_000)  # the clock asks for every job whenever one changes
def fingerprint(schedule: Schedule) -> str:
    """Return a short text that stays the same for as long as the schedule is read the same."""
    reading = _canonical((schedule.rule, schedule.follows or None))
    return f"{schedule.tz} {hashlib.sha256(reading.encode()).hexdigest()[:16]}"


def _canonical(value: object) -> str:
    """Write a rule in a form that does not depend on the order of sets or on the owner's calendar.

    Fields at their default are left out, so that a new field does not change the old fingerprints.
    """
    if is_dataclass(value):
        named = ((field, getattr(value, field.name)) for field in fields(value) if field.name != "calendar")
        return ",".join(f"{field.name}=({_canonical(v)})" for field, v in named if v != field.default)
    if isinstance(value, frozenset):
        return ",".join(sorted(f"({_canonical(item)})" for item in value))
    if isinstance(value, tuple):
        if set(map(type, value)) == {int}:  # up to 1,440 minutes
            return ",".join(map(str, value))
        return ",".join(map(_canonical, value))
    return str(value)


# Patterns over a phrase's tokens, each written as its leads and then `kind:value`.
_LEADS = r"(?:[a-z]+ )*"
_NUMBER = r"(?:n|count):\S+ "
_HOUR = r"(?:n|hour|clock):\S+ "
_DAY = r"(?:days|date|nth|month|edge|ymd|ahead):\S+ "
_MISREAD_BY_FIRST_RELEASE = [
    # A number was taken for an hour or a date.
    rf"(?:nth:\S+ |every: {_NUMBER})(?:on )?plural days:",  # first and third Mondays; every 2 Mondays
    rf"every: {_NUMBER}{_LEADS}(?:days:(?:weekday|workday|holiday)|part:(?:noon|midnight))",
    r"every: nth:[0-9]+ (?:measure )?unit:(?!day of)",  # every 2nd month
    r"nth:\S+ (?:[a-z]+ )*(?:on|of|at) (?:[a-z]+ )*days:",  # the 1st on weekdays
    rf"(?:n:\S+ {_LEADS}month:\S+|month:\S+ n:\S+) {_LEADS}(?:days:|unit:day)",
    r"suffix:a ",  # 7a
    r"lunar_day:",  # 每月初一
    rf"(?<![0-9] )(?<![0-9] of )month:\S+ at {_LEADS}n:\S+ (?!suffix)",  # in June at 9
    rf"at n:\S+ (?:n:\S+ )?{_LEADS}month:",  # at 9 June 5
    r"(?:month:\S+ n|nth|date):\S+ (?:and|comma|to): (?:on )?n:[0-9]{1,2} (?!suffix)",  # March 1 and 15
    r"unit:day n:\S+ (?:(?:and|comma|to): n:\S+ )*comma: at n:",  # on day 8, at 11
    rf"n:\S+ (?:and|comma|to): n:\S+ {_LEADS}month:",  # 1 and 15 March
    r"(?<!at )(?:on n:\S+ (?!month|suffix)|n:\S+ of (?:on )?(?:every: )?unit:month)",  # monthly on 15
    r"(?:at |to: |from: )n:[0-9]{4} (?!unit)",  # daily at 2030
    rf"unit:(?:day|hour|minute) {_LEADS}(?:at|of|filler) {_NUMBER}unit:",  # every 2 hours at 15 minutes
    r"(?:(?:every:|n:1) unit:hour|n:60 unit:minute) at n:\S+ (?!suffix|past|to:)",  # every hour at 15
    rf"edge:\S+ {_LEADS}nth:",  # 月初第一个工作日
    # An exception took too many days, or too few.
    rf"(?!days:(?:sat|sun|weekend|holiday) ){_DAY}(?:comma: |and: )?{_LEADS}(?:every: )?{_DAY}excepted:",
    rf"every: {_LEADS}{_DAY}comma: {_DAY}excepted:",  # 每周六，周日除外
    rf"except: .*days:\S+ (?:comma: )?every: {_LEADS}days:",  # 除了节假日每周一
    rf"except: .*days:\S+ (?:and|comma): {_LEADS}(?:every: |in: )?(?!days){_DAY}",  # except Fri and the 1st
    r"except: .*days:\S+ comma: on (?:plural )?days:",  # except Mondays, on workdays
    # A start or a range was taken for the days themselves.
    rf"from: {_LEADS}(?:month:\S+ (?!to:|n:\S+ (?!suffix)|date:|nth:)|n:[0-9]{{4}} )",
    rf"from: {_LEADS}days:\S+ (?:comma: )?(?:month|ymd|n|nth):",  # starting Monday March 15
    r"from: (?:in: )?(?:n|count):\S+ (?:measure )?unit:",  # 从3天后
    rf"from: {_LEADS}(?:date|nth|days):\S+ (?:until|to): {_LEADS}(?:month|ymd|ahead|n:\S+ month)",
    rf"(?:until|to): {_LEADS}days:\S+ (?:comma: )?{_LEADS}(?:month|ymd):",  # until Friday March 12
    rf"(?:month:\S+ |unit:(?:week|month|quarter|year) |edge:\S+ |later: ){_LEADS}onward:",  # 下个月开始
    rf"shift:\S+ {_LEADS}unit:.* onward:",
    rf"between: {_LEADS}{_DAY}|{_DAY}and: {_LEADS}{_DAY}between_those:",  # between Monday and Friday
    rf"shift:\S+ {_LEADS}days:.* days:",  # this Thursday and Friday
    r"past:every ",  # 15 past every hour
    # An hour was put in the wrong half of the day.
    rf"suffix:(?!am )\S+ (?:to|until): {_HOUR}(?!suffix)",  # from 1pm to 5
    r"suffix:am (?:to|until): clock:\([1-9],\S+ (?!suffix)",  # from 9am to 5:30
    rf"part:morning .*(?:and|comma): {_HOUR}(?:to: )?(?:and: |comma: )?{_HOUR}",
    r"(?=.*part:late).*(?:n:|hour:|clock:\()[56]\b",  # 半夜5点
    rf"part:(?:noon|midnight) {_LEADS}{_HOUR}suffix:",  # noon 2am
    rf"(?:days|ahead):\S+ {_LEADS}part:night {_LEADS}(?:{_HOUR}(?:n:\S+ )?suffix:am|part:am)",
    r"(?:n:12|clock:\(12\S+) suffix:morning",
    r"part:and ",  # every morning and evening at 8
]


def may_differ_from_first_release(text: str) -> bool:
    """Whether a text has a wording that release 0.1.0 read differently. It errs towards yes."""
    try:
        words = split_as_of(clean(text))[0].lower()
        tokens, windows = tokenize(words), grammar.read(words).windows
    except Refusal:
        return False  # a cron line or another exact form, and those are read as before
    spelled = "".join(_spell(token) for token in tokens)
    if any(re.search(rf"(?<!\S)(?:{pattern})", spelled) for pattern in _MISREAD_BY_FIRST_RELEASE):
        return True
    # In 晚上10点到6点 the 6 was taken for 18:00.
    runs_overnight = any(end <= start for start, end in windows)
    has_bare_end = re.search(rf"(?:to|until): {_HOUR}(?!suffix)", spelled)
    return bool(runs_overnight and has_bare_end and re.search("part:(?:pm|night|late)", spelled))


def _spell(token: Token) -> str:
    """Write a token for the patterns above. A few go by their word, because only that was misread."""
    kind, value = token.kind, str(token.value).replace(" ", "")
    if kind == "suffix" and token.text == "a":
        value = "a"
    elif kind == "past" and "every" in token.text:
        value = "every"
    elif kind == "part" and value == "both" and token.text != "早晚":
        value = "and"
    leads = {"on" if lead == "the" else lead for lead in token.leads}
    return "".join(f"{lead} " for lead in sorted(leads)) + f"{kind}:{value} "
