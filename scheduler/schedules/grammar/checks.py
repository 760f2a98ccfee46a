"""Refuses a phrase whose clauses are each clear but do not make one schedule together.

A schedule runs at each of its times on each day that passes all of its tests. Merging the clauses of
`Mondays at 9 and Fridays at 5` in that way would give runs that nobody asked for.
"""

from collections import Counter
from itertools import pairwise

from scheduler.reasons import Refusal
from scheduler.schedules.grammar.reader import LINKS, Clause, Reader
from scheduler.schedules.phrase import Phrase

_DAY_KINDS = ("weekday", "date", "month", "year", "lunar")
_LISTED_KINDS = (*_DAY_KINDS, "time")
_MAY_FOLLOW_ANY_AND = ("exception", "open exception", "bound", "limit", "count")


def check(reader: Reader, text: str) -> None:
    """Raise `Refusal` unless the clauses that were read make one schedule."""
    phrase = reader.phrase
    _check_plain_hours(reader.clauses)
    clauses = [part for clause in reader.clauses for part in _split(clause)]
    _check_open_exceptions(clauses, phrase)
    _check_links(clauses, reader)
    _check_lists(clauses)
    _check_dates_with_weekdays(clauses, phrase)
    _check_ordinals(clauses, phrase)
    _check_periods(reader, text)
    if reader.is_lunar:
        _check_lunar(phrase)
    if phrase.part_of_day in ("noon", "midnight") and not reader.times:
        raise reader.misplaced()


def _two_schedules() -> Refusal:
    return Refusal("schedule.two_schedules")


def _split(clause: Clause) -> list[Clause]:
    """Return a whole date as a clause for each of its parts, and a plain hour as a time."""
    if clause.kind == "plain hour":
        return [clause._replace(kind="time")]
    if clause.kind != "full date" or not isinstance(clause.value, tuple):
        return [clause]
    year, month, days = clause.value
    parts = [Clause("month", frozenset([month]), clause.tokens), Clause("date", days, clause.tokens)]
    if clause.tokens[-1].kind == "month":
        parts.reverse()  # the 1st of March
    if year:
        parts.insert(0, Clause("year", (year, year), clause.tokens))
    return parts


def _check_plain_hours(clauses: list[Clause]) -> None:
    """Refuse a bare number as an hour if the phrase also has a clearer time, an interval or another such."""
    plain = [clause for clause in clauses if clause.kind == "plain hour"]
    if not plain:
        return
    for clause in clauses:
        is_listed_number = all(token.kind == "n" and token.is_attached for token in clause.tokens)
        is_clearer = clause.kind == "time" and not is_listed_number
        if is_clearer or clause.kind in ("step", "minute") or len(plain) > 1:
            raise Refusal("schedule.loose_number", value=plain[0].tokens[0].text)


def _check_open_exceptions(clauses: list[Clause], phrase: Phrase) -> None:
    """Refuse what may be part of the exception before it, as the hours in 每分钟 除了周日3点到4点 are."""
    has_time = False
    for clause, following in pairwise(clauses):
        has_time = has_time or clause.kind == "time"
        if clause.kind != "open exception":
            continue
        if following.kind in ("time", "part of day", "minute"):
            if has_time or phrase.step or phrase.minutes:
                raise Refusal("schedule.except_hours")
        elif following.kind in (*_DAY_KINDS, "shift", "delay", "and"):
            raise Refusal("schedule.which_exception")


def _check_links(clauses: list[Clause], reader: Reader) -> None:
    """Refuse an `and` or an `or` that joins two schedules, and clauses that need a link and have none.

    `and` adds to a list that has begun. Between different kinds of clause it joins two schedules.
    """
    seen: set[str] = set()
    link = None
    for clause in clauses:
        if clause.kind in ("and", "or"):
            link = clause
        elif clause.kind not in LINKS:
            if link and clause.kind not in seen and clause.kind not in _MAY_FOLLOW_ANY_AND:
                raise _two_schedules()
            if link and link.kind == "or" and clause.kind not in _DAY_KINDS:
                raise Refusal("schedule.misplaced", value=link.tokens[0].text)
            seen.add(clause.kind)
            link = None
    if "or" in reader.kinds and "every" not in reader.kinds:  # one of the days, but which?
        raise Refusal("schedule.misplaced", value=next(t.text for t in reader.tokens if t.kind == "or"))
    for before, after in pairwise(clauses):
        are_two_dates = before.kind == after.kind == "date" and before.value != after.value
        if are_two_dates and (before.tokens[-1].kind, after.tokens[0].kind) != ("date", "date"):
            raise _two_schedules()  # 月初3号
        if before.kind == after.kind == "time":
            is_loose = "n" in (before.tokens[-1].kind, after.tokens[-1].kind) and before.tokens[0].kind == "n"
            if is_loose or "at" in after.tokens[0].leads:
                raise Refusal("schedule.loose_number", value=after.tokens[0].text)  # at 9 at 5pm


def _check_lists(clauses: list[Clause]) -> None:
    """Refuse a list that other clauses break in two, unless those are the same for both halves.

    `March 1 and June 1` is one schedule. `March 1 and June 15` and `Mondays in June and Fridays` are not.
    """
    groups: list[tuple[str, set[object]]] = []
    for clause in clauses:
        if clause.kind in LINKS:
            continue
        if not groups or groups[-1][0] != clause.kind:
            groups.append((clause.kind, set()))
        groups[-1][1].add(clause.value)
    kinds = [kind for kind, _ in groups]
    counts = Counter(kinds)
    varying = [
        kind for kind in _LISTED_KINDS if len({frozenset(values) for k, values in groups if k == kind}) > 1
    ]
    if len(varying) > 1:
        raise _two_schedules()
    for kind in varying:
        inside = kinds[kinds.index(kind) : len(kinds) - kinds[::-1].index(kind)]
        for other in inside:
            if counts[other] < counts[kind] and not _may_break_list(kind, other, kinds):
                raise _two_schedules()


def _may_break_list(listed: str, other: str, kinds: list[str]) -> bool:
    """Whether a clause of the kind `other` within a list clearly speaks for the whole of it."""
    if listed != "time":
        return other in ("time", "count", "part of day") or other.startswith("every ")
    if other == "every day":
        return not any(kind in _DAY_KINDS or (kind.startswith("every ") and kind != other) for kind in kinds)
    return other in ("step", "count", "part of day")


def _check_dates_with_weekdays(clauses: list[Clause], phrase: Phrase) -> None:
    """Refuse dates and weekdays that read as one list, since both must match, as in `Friday the 13th`."""
    if not (phrase.dates and phrase.weekdays):
        return
    if any(pick.kind != "day" for pick in phrase.dates) or {pick.nth for pick in phrase.dates} == {-1}:
        raise _two_schedules()
    if any(clause.kind == "date" and clause.tokens[0].kind == "edge" for clause in clauses):
        raise _two_schedules()  # 月初的周一 is not only a Monday that is the 1st
    previous, between = "", []
    for clause in clauses:
        if clause.kind not in ("date", "weekday"):
            between.append(clause.kind)
            continue
        if previous and previous != clause.kind:
            is_listed = "comma" in between and (phrase.recurring or not phrase.months)
            repeats_alone = "every month" in between or "every week" in between or "every" in between
            if is_listed or "and" in between or (repeats_alone and len(phrase.dates) < 7):
                raise _two_schedules()
        previous, between = clause.kind, []


def _check_ordinals(clauses: list[Clause], phrase: Phrase) -> None:
    """Refuse a `2nd Tuesday` with no month to count it in: `every 2nd Tuesday` may mean every other one."""
    counted = [
        clause
        for clause in clauses
        if clause.kind == "date" and len(clause.tokens) > 1 and clause.tokens[-1].kind in ("days", "unit")
    ]
    has_edge = any(clause.kind == "date" and clause.tokens[0].kind == "edge" for clause in clauses)
    if not counted and not has_edge:
        return
    if phrase.shift and phrase.shift.unit == "week":
        raise Refusal("schedule.which_nth")
    if phrase.months or phrase.shift or phrase.periods.keys() - {"day", "week"}:
        return
    if not phrase.recurring or phrase.periods or has_edge:
        raise Refusal("schedule.which_nth")
    nths = {pick.nth for pick in phrase.dates}
    if len(nths) == 1 and min(nths) > 1 and any(clause.kind == "every" for clause in clauses):
        raise Refusal("schedule.which_nth")


def _check_periods(reader: Reader, text: str) -> None:
    """Refuse a period such as `monthly` that the rest of the phrase would leave without effect."""
    phrase = reader.phrase
    kinds = [clause.kind for clause in reader.clauses]
    is_dense = "day" in phrase.periods or phrase.step is not None
    if phrase.periods.get("month") == 1 and "full date" in kinds:
        raise Refusal("schedule.clash", value=text)  # 每月1/15
    if "month" in phrase.periods and phrase.weekdays and not (phrase.dates or phrase.lunar or is_dense):
        is_each = "every" in kinds or any("plural" in token.leads for token in reader.tokens)
        if not is_each and all(pick.kind not in ("workday", "trading") for pick in phrase.weekdays):
            raise Refusal("schedule.which_nth")  # monthly on Monday
    has_days = phrase.dates or phrase.weekdays or phrase.lunar
    longer_periods = [unit for unit, n in phrase.periods.items() if unit != "day" and n == 1]
    if longer_periods and is_dense and "bound" in kinds and not has_days:
        raise Refusal("schedule.clash", value=text)  # 每月从15号开始每天
    for clause, following in pairwise(reader.clauses):
        is_month_range = clause.kind == "month" and len(clause.tokens) > 2
        if is_dense and is_month_range and following.kind == "date" and following.tokens[0].is_attached:
            raise Refusal("schedule.clash", value=text)  # 6月到8月15日每天


def _check_lunar(phrase: Phrase) -> None:
    """Refuse a phrase that mixes the two calendars, or whose year could be of either."""
    bounds = [day for day in (phrase.first, phrase.last) if day]
    counts_long_periods = any(n > 1 or unit in ("week", "quarter") for unit, n in phrase.periods.items())
    if (
        not phrase.lunar
        or phrase.dates
        or phrase.months
        or counts_long_periods
        or (phrase.shift and phrase.shift.unit != "year")
        or any(not day.year and not day.ahead for day in bounds)
    ):
        raise Refusal("schedule.lunar")
    months = {date.month for date in phrase.lunar}
    if (phrase.years or phrase.shift) and not months.isdisjoint((0, 11, 12)):
        raise Refusal("schedule.lunar")  # the last months of a lunar year fall in the next Gregorian one
    if 0 in months and "year" in phrase.periods:
        raise Refusal("schedule.lunar")
    if 0 not in months and "month" in phrase.periods:
        raise Refusal("schedule.lunar")
