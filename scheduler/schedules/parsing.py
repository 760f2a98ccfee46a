"""Cleans a text, tells what kind of schedule it is, and checks that it will run."""

import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache
from math import floor

from scheduler.coded import Coded, Refusal, coded
from scheduler.schedules import cron
from scheduler.schedules.rules import Interval, Once, Rule
from scheduler.schedules.schedule import Schedule
from scheduler.schedules.workdays import Calendar
from scheduler.schedules.zones import instant, offset_at, zone

LONGEST = 500
_TYPED = str.maketrans("、‐‑‒–—−〜∗✱⁎", ",------~***")
_QUOTES = "\"'`“”‘’「」『』 "
_MANUAL = re.compile(r"@?manual(ly)?|仅?手动(触发|运行|执行)?")
_FOLLOWS = re.compile(
    r"(?i)after ([\w.-]+)(?: (?:finishes|ends|completes))?"
    r"|(?:在 ?)??([\w.-]+?) ?(?:(?:完成|结束|跑完)[之以]?|[之以])后(?:运行|执行)?"
)
_RATE = re.compile(r"rate ?\( ?([0-9]{1,12}) ?([a-z]+?)s? ?\)(?: from (\S+))?")
_RATE_UNITS = {"day": 86400_000, "hour": 3600_000, "minute": 60_000, "second": 1000, "millisecond": 1}
_ISO = re.compile(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:t[0-9:.]+| [0-9:.]+(?=[z+]|-[0-9]{2}:?00))(?:z|[+-][0-9:]+)?"
)


def parse(
    text: str,
    *,
    tz: str,
    anchor: float,
    calendar: Calendar = Calendar(),  # noqa: B008 (frozen)
    dialect: cron.Dialect = "auto",
) -> Schedule:
    """Read a schedule that was written at `anchor`. Raises only `Refusal`.

    The dialect `unix` says that Sunday is 0 or 7 even in a line with seconds. Store `portable()` of the result.
    """
    zone(tz)
    typed = _clean(text)
    text = typed.lower()
    notes: tuple[Coded, ...] = ()
    rule: Rule
    if _MANUAL.fullmatch(text):
        return Schedule(tz, text="manual")
    if match := _FOLLOWS.fullmatch(typed):
        job = match[1] or match[2]
        return Schedule(tz, follows=job, text=f"after {job}")
    if text.startswith("rate"):
        rule = _rate(text, tz, anchor)
    elif _ISO.fullmatch(text):
        rule = Once(_iso(text, tz))
    elif cron.is_cron(text):
        rule, typed, notes = cron.read(text, dialect)
        if text.startswith("cron") and offset_at(anchor, tz):
            notes += (coded("schedule.aws_zone", tz=tz),)
    else:
        raise Refusal("schedule.unknown", value=typed)
    if rule.next(anchor, tz) is None:
        raise Refusal("schedule.never", value=typed)
    return Schedule(tz, rule, text=typed, anchor=anchor, notes=notes)


def interval_text(seconds: float, start: float | None = None) -> str:
    """The text for a run every so many seconds of elapsed time, counted from `start`, else from the anchor."""
    period = round(seconds * 1000)
    unit, size = next((unit, size) for unit, size in _RATE_UNITS.items() if period % size == 0)
    text = f"rate({period // size} {unit}{'s' * (period != size)})"
    if start is None:
        return text
    moment = datetime.fromtimestamp(start, UTC).isoformat(timespec="milliseconds" if start % 1 else "seconds")
    return f"{text} from {moment.replace('+00:00', 'Z')}"


@lru_cache(maxsize=4096)
def _clean(text: str) -> str:
    """Undo what keyboards, chat apps and web pages do to a text."""
    if len(text) > LONGEST:
        raise Refusal("schedule.too_long", n=LONGEST)
    text = unicodedata.normalize("NFKC", text).translate(_TYPED).replace("\\*", "*")
    text = "".join(c for c in text if unicodedata.category(c) != "Cf" and c != "\ufe0f")
    if text := " ".join(text.split()).strip(_QUOTES).rstrip("。!;").strip(_QUOTES):
        return text
    raise Refusal("schedule.empty")


def _rate(text: str, tz: str, anchor: float) -> Interval:
    match = _RATE.fullmatch(text)
    if not match or (period := int(match[1]) * _RATE_UNITS.get(match[2], 0)) < 1000:
        raise Refusal("schedule.rate", value=text)
    start = round(_iso(match[3], tz) * 1000) if match[3] else floor(anchor) * 1000
    return Interval(period, start if start > anchor * 1000 else start % period)


def _iso(text: str, tz: str) -> float:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise Refusal("schedule.iso", value=text.upper()) from None
    cron.YEAR.number(str(moment.year))
    if moment.tzinfo:
        return moment.timestamp()
    second = moment.hour * 3600 + moment.minute * 60 + moment.second
    return instant(moment.date(), second, tz) + moment.microsecond / 1e6
