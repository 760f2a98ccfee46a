"""The schedules that name an event and no time: `manual`, `on new files` and `after JOB`."""

import re

from scheduler.reasons import Refusal
from scheduler.schedules import grammar
from scheduler.schedules.schedule import Schedule

_MANUAL = re.compile(r"@?manual(ly)?|仅?手动(触发|运行|执行)?")
_NEW_FILES = re.compile(
    r"(?:on|upon|for) (?:(?:a|any|each|every) )?(?:new files?|file arrivals?)"
    r"|(?:when|whenever|as|as soon as) (?:"
    r"(?:(?:a|any) )?(?:new )?files? (?:arrives?|appears?|lands?|comes? in|(?:is|are) (?:added|dropped))"
    r"|there (?:is a new file|are new files))"
    r"|(?:每当|每次|每|当|一旦|一)?(?:(?:有|来了?|出现|发现|收到)新的?文件|新的?文件(?:到达|出现|到了?|来了?))"
    r"(?:时|的时候|就)?(?:触发|运行|执行)?"
)
_FOLLOWS = re.compile(
    r"(?i)after ([\w.-]+)(?: (?:finishes|ends|completes))?"
    r"|(?:在 ?)??([\w.-]+?) ?(?:(?:完成|结束|跑完)[之以]?|[之以])后(?:运行|执行)?"
)


def read_event(typed: str, tz: str) -> Schedule | None:
    """Return the schedule if this clean text names an event, and else None."""
    if _MANUAL.fullmatch(typed.lower()):
        return Schedule(tz, text="manual")
    if _NEW_FILES.fullmatch(typed.lower()):
        return Schedule(tz, on_new_files=True, text="on new files")
    if job := _followed_job(typed):
        return Schedule(tz, follows=job, text=f"after {job}")
    return None


def _followed_job(typed: str) -> str | None:
    """Return the job in `after JOB` or JOB之后. 十分钟之后 and `after 10m` name a length of time instead."""
    match = _FOLLOWS.fullmatch(typed)
    if not match:
        return None
    name = match[1] or match[2]
    try:
        is_duration = grammar.read(f"in {name.lower()}").delay is not None
    except Refusal:
        is_duration = False
    return None if is_duration else name
