"""The schedules that name an event and no time: `manual`, `on new files` and `after A and B`."""

import re
from collections.abc import Callable, Sequence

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
MOST_LEADERS = 20
_NAME = r"[\w.-]+"
_JOINER = re.compile("以及|[和与跟及]")
_LINK = re.compile(rf"(?i),? (?:and|&|{_JOINER.pattern}) | ?[,&] ?")
_NAMES = rf"{_NAME}(?:(?:,? (?:and|&|{_JOINER.pattern}) | ?[,&] ?){_NAME})*"
_NAMES_AND_NO_MORE = _NAMES.replace("]+", "]+?")
_FOLLOWS = re.compile(
    rf"(?i)after (?:both |all of )??({_NAMES})(?: (?:have |has )?(?:both |all )?"
    r"(?:finish(?:es|ed)?|end(?:s|ed)?|complete[sd]?|are done))?"
    rf"|(?:在 ?)??({_NAMES_AND_NO_MORE})(?: [都均])? ?(?:(?:完成|结束|跑完)[之以]?|[之以])后(?:运行|执行)?"
)


def read_event(typed: str, tz: str) -> Schedule | None:
    """Return the schedule if this clean text names an event, and else None."""
    if _MANUAL.fullmatch(typed.lower()):
        return Schedule(tz, text="manual")
    if _NEW_FILES.fullmatch(typed.lower()):
        return Schedule(tz, on_new_files=True, text="on new files")
    if names := _followed_jobs(typed):
        return Schedule(tz, follows=names, text=after_text(names))
    return None


def after_text(names: Sequence[str]) -> str:
    return f"after {' and '.join(names)}"


def job_names(written: Sequence[str], is_job: Callable[[str], bool]) -> list[str]:
    """Return the jobs that a schedule's `follows` stands for, given which names there are.

    Chinese needs no spaces, so 销售和库存 may be one job or two. A job of the whole name wins. A word that
    no split turns into jobs is returned as it is.
    """
    names: list[str] = []
    for word in written:
        ways = [[word]] if is_job(word) else _splits(word, is_job)
        if len(ways) > 1:
            raise Refusal("schedule.which_jobs", value=word)
        names += ways[0] if ways else [word]
    names = list({name.casefold(): name for name in names}.values())
    if len(names) > MOST_LEADERS:
        raise Refusal("schedule.too_many_jobs", n=MOST_LEADERS)
    return names


def _splits(word: str, is_job: Callable[[str], bool]) -> list[list[str]]:
    """Return up to two ways to split a word into jobs at 和. The last may carry the 都 of 都完成后."""
    gaps = list(_JOINER.finditer(word))[: 2 * MOST_LEADERS]
    ways_from: dict[int, list[list[str]]] = {}
    for start in reversed([0, *(gap.end() for gap in gaps)]):
        ways = [[name] for name in (word[start:], word[start:].rstrip("都均")) if name and is_job(name)][:1]
        for gap in gaps:
            if gap.start() > start and ways_from[gap.end()] and is_job(name := word[start : gap.start()]):
                ways += [[name, *rest] for rest in ways_from[gap.end()]]
        ways_from[start] = ways[:2]
    return ways_from[0]


def _followed_jobs(typed: str) -> tuple[str, ...]:
    """Return the words in `after A and B` or A和B之后. 十分钟之后 and `after 10m` are lengths of time."""
    match = _FOLLOWS.fullmatch(typed) if typed.lower().startswith("after ") or "后" in typed[-3:] else None
    if not match:
        return ()
    names = match[1] or match[2]
    try:
        is_duration = grammar.read(f"in {names.lower()}").delay is not None
    except Refusal:
        is_duration = False
    return () if is_duration else tuple(_LINK.split(names))
