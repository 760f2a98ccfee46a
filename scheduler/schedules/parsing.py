"""Cleans a text, tells what kind of schedule it is, and checks that it will run."""

import re
import unicodedata
from functools import lru_cache
from math import floor

from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.schedules import cron, grammar, stamps
from scheduler.schedules.days import LAST_YEAR
from scheduler.schedules.meaning import Meaning
from scheduler.schedules.rules import END, Once, Pattern, Rule
from scheduler.schedules.schedule import Schedule
from scheduler.schedules.workdays import Calendar
from scheduler.schedules.zones import local, offset_at, zone

LONGEST = 500
_TYPED = str.maketrans("、‐‑‒–—−〜∗✱⁎", ",------~***")
_QUOTES = "\"'`“”‘’「」『』 "
_MANUAL = re.compile(r"@?manual(ly)?|仅?手动(触发|运行|执行)?")
_AS_OF = re.compile(r"(.+) as of ([0-9]{4}-\S+)")
_FOLLOWS = re.compile(
    r"(?i)after ([\w.-]+)(?: (?:finishes|ends|completes))?"
    r"|(?:在 ?)??([\w.-]+?) ?(?:(?:完成|结束|跑完)[之以]?|[之以])后(?:运行|执行)?"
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

    The dialect `unix` is that of libraries such as croner: Sunday is 0 or 7 even in a line with seconds, and
    either day field is enough even beside `*/2`. Store the `portable()` text, which needs no dialect.
    """
    zone(tz)
    typed = _clean(text)
    written = anchor
    if match := _AS_OF.fullmatch(typed):
        typed, written = match[1], stamps.read_stamp(match[2], tz)
    text = typed.lower()
    notes: tuple[Reason, ...] = ()
    rule: Rule
    if _MANUAL.fullmatch(text):
        return Schedule(tz, text="manual")
    if (match := _FOLLOWS.fullmatch(typed)) and not _is_duration(job := match[1] or match[2]):
        return Schedule(tz, follows=job, text=f"after {job}")
    if text.startswith("rate"):
        rule, portable = stamps.read_rate(text, tz, written), typed if " from " in text else ""
    elif match := stamps.ISO.fullmatch(text):
        rule, portable = Once(stamps.read_stamp(match[1], tz)), typed
    elif cron.is_cron(text):
        rule, portable, notes = cron.read(text, dialect)
        if text.startswith("cron") and offset_at(anchor, tz):
            notes += (make_reason("schedule.aws_zone", tz=tz),)
    else:
        phrase = grammar.read(text)
        meaning = Meaning(phrase, typed, tz, written, calendar)
        rule, notes = meaning.rule, tuple(meaning.notes)
        portable = ""
        if isinstance(rule, Pattern):
            portable = typed if phrase.timeless() else f"{typed} as of {stamps.stamp(floor(written), tz)}"
    if isinstance(rule, Once) and rule.at >= END:
        raise Refusal("schedule.too_far", year=LAST_YEAR)
    if isinstance(rule, Once) and rule.at <= anchor:
        raise Refusal("schedule.past", value=typed, now=f"{local(anchor, tz):%Y-%m-%d %H:%M} {tz}")
    if rule.next(anchor, tz) is None:
        raise Refusal("schedule.never", value=typed)
    return Schedule(tz, rule, text=portable, anchor=written, notes=notes)


def _is_duration(word: str) -> bool:
    """十分钟之后 and `after 10m` name no job."""
    try:
        return grammar.read(f"in {word.lower()}").delay is not None
    except Refusal:
        return False


@lru_cache(maxsize=4096)
def _clean(text: str) -> str:
    """Undo what keyboards, chat apps and web pages do to a text."""
    if len(text) > LONGEST:
        raise Refusal("schedule.too_long", n=LONGEST)
    text = unicodedata.normalize("NFKC", text).translate(_TYPED).replace("\\*", "*")
    text = "".join(c for c in text if unicodedata.category(c) != "Cf" and c != "\ufe0f")
    if text := " ".join(text.split()).strip(_QUOTES).rstrip("。.!;").strip(_QUOTES):
        return text
    raise Refusal("schedule.empty")
