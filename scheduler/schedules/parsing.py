"""Cleans a text, tells what kind of schedule it is, and checks that it will run."""

import re
import unicodedata
from functools import lru_cache
from math import floor

from scheduler.reasons import Refusal, make_reason
from scheduler.schedules import cron, grammar, stamps
from scheduler.schedules.days import LAST_YEAR
from scheduler.schedules.events import read_event
from scheduler.schedules.meaning import PhraseContext, rule_of
from scheduler.schedules.named_zones import split_zone
from scheduler.schedules.rules import END, Once, Pattern
from scheduler.schedules.schedule import Schedule
from scheduler.schedules.workdays import Calendar
from scheduler.schedules.zones import local, offset_at, zone

MAX_LENGTH = 500
_LOOKALIKES = str.maketrans("、‐‑‒–—−〜∗✱⁎", ",------~***")
_QUOTES = "\"'`“”‘’「」『』 "
_AS_OF = re.compile(r"(.+) as of ([0-9]{4}-\S+)")
# 6M is months to some people and minutes to others. In 1H30M it can only be minutes.
_CAPITAL_M = re.compile(r"(?<![0-9hH])(?<![hH] )[0-9]+ ?M(?![A-Za-z]| ?[0-9]+ ?[sS])")
_CRON_WITHOUT_STARS = re.compile(r"[0-9,\- ]+ /[0-9]+")  # what a chat app's styling leaves of `15 */6 * * *`


def parse(
    text: str,
    *,
    tz: str,
    anchor: float,
    calendar: Calendar = Calendar(),  # noqa: B008 (frozen)
    dialect: cron.Dialect = "auto",
) -> Schedule:
    """Read a schedule that was written at `anchor`, in the zone that it names or else in `tz`.

    Raises only `Refusal`. The dialect `unix` is that of libraries such as croner: Sunday is 0 or 7 even in a
    line with seconds, and either day field is enough even beside `*/2`. Store the `portable()` text, which
    needs no dialect.
    """
    zone(tz)
    typed, stamp = split_as_of(clean(text))
    written = stamps.read_stamp(stamp, tz) if stamp else anchor
    if event := read_event(typed, tz):
        return event
    schedule = _read_timed(typed, tz, written, calendar, dialect)
    if isinstance(schedule.rule, Once):
        if schedule.rule.at >= END:
            raise Refusal("schedule.too_far", year=LAST_YEAR)
        if schedule.rule.at <= anchor:
            now = f"{local(anchor, schedule.tz):%Y-%m-%d %H:%M} {schedule.tz}"
            raise Refusal("schedule.past", value=typed, now=now)
    if schedule.next(anchor) is None:
        raise Refusal("schedule.never", value=typed)
    return schedule


def _read_timed(typed: str, tz: str, written: float, calendar: Calendar, dialect: cron.Dialect) -> Schedule:
    """Read a rate, an ISO time, a cron line or a phrase."""
    text, named_zone = split_zone(typed.lower())
    text, tz = text.strip(), named_zone or tz
    if not text:
        raise Refusal("schedule.unknown", value=typed)
    if text.startswith("rate"):
        interval = stamps.read_rate(text, tz, written)
        return Schedule(tz, interval, text=typed if " from " in text else "", anchor=written)
    if match := stamps.ISO.fullmatch(text):
        return Schedule(tz, Once(stamps.read_stamp(match[1], tz)), text=typed, anchor=written)
    if cron.is_cron(text):
        pattern, portable, notes = cron.read(text, dialect)
        if named_zone:
            portable = typed if dialect == "auto" else f"{portable} {named_zone}"
        elif text.startswith("cron") and offset_at(written, tz):
            notes += (make_reason("schedule.aws_zone", tz=tz),)
        return Schedule(tz, pattern, text=portable, anchor=written, notes=notes)
    if _CRON_WITHOUT_STARS.fullmatch(text):
        raise Refusal("schedule.misplaced", value="/")
    if match := _CAPITAL_M.search(typed):
        raise Refusal("schedule.which_unit", value=match[0], n=match[0].rstrip("M "))
    context = PhraseContext(grammar.read(text), typed, tz, written, calendar)
    rule = rule_of(context)
    portable = ""
    if isinstance(rule, Pattern):
        portable = typed if context.phrase.is_timeless() else with_as_of(typed, written, tz)
    return Schedule(tz, rule, text=portable, anchor=written, notes=tuple(context.notes))


def split_as_of(text: str) -> tuple[str, str | None]:
    """Return a text without its closing `as of TIME`, and that time or None."""
    match = _AS_OF.fullmatch(text)
    return (match[1], match[2]) if match else (text, None)


def with_as_of(text: str, written: float, tz: str) -> str:
    """Return a phrase that will always be read as if it were written at this moment."""
    return f"{text} as of {stamps.stamp(floor(written), tz)}"


@lru_cache(maxsize=4096)
def clean(text: str) -> str:
    """Undo what keyboards, chat apps and web pages do to a text."""
    if len(text) > MAX_LENGTH:
        raise Refusal("schedule.too_long", n=MAX_LENGTH)
    text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).replace("\\*", "*")
    text = "".join(c for c in text if unicodedata.category(c) != "Cf" and c != "\ufe0f")
    text = " ".join(text.split()).strip(_QUOTES).rstrip("。.!;").strip(_QUOTES)
    if not text:
        raise Refusal("schedule.empty")
    return text
