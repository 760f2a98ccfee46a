"""Decides when a job's new files have stopped coming, from the gaps between the tasks that had any."""

from collections.abc import Callable, Sequence
from statistics import median

from scheduler.unusual.samples import DAY, LEAST_HISTORY, Sample

_LEAST_DAYS = 5  # with files, before a job that is often idle has a habit
_RARE = 0.1  # if days off have less than this share of the arrivals, they do not count as silence


def has_stopped(
    arrivals: Sequence[Sample],
    since: float,
    now: float,
    *,
    is_often_idle: bool,
    is_weekend: Callable[[float], bool],
    is_day_off: Callable[[float], bool],
) -> bool:
    """Tell whether the silence since a time is far longer than any that the job has known.

    `is_often_idle` is false only for a job that has found work in each of its tasks. Any other gets at least
    a day, since a burst of uploads says nothing about the next. `is_day_off` is slow, and is asked last.
    """
    if len(arrivals) < LEAST_HISTORY:
        return False
    if is_often_idle and len({each.at // DAY for each in arrivals}) < _LEAST_DAYS:
        return False
    gaps = [(each.at - each.gap, each.at) for each in arrivals if each.gap]
    if not gaps:
        return False
    on_days_off = sum(is_weekend(each.at) for each in arrivals)
    rests_on_days_off = on_days_off < _RARE * len(arrivals)

    def length(start: float, end: float, is_off: Callable[[float], bool]) -> float:
        if not rests_on_days_off:
            return end - start
        whole_days = range(1, int((end - start) // DAY) + 1)
        return end - start - DAY * sum(is_off(start + days * DAY) for days in whole_days)

    # The longest of a few gaps says less than the longest of many.
    limit = max(length(start, end, is_weekend) for start, end in gaps) * (2.5 + 12 / len(arrivals))
    if is_often_idle:
        limit = max(limit, DAY)
    return length(since, now, is_weekend) > limit and length(since, now, is_day_off) > limit


def usual_gap(arrivals: Sequence[Sample]) -> float:
    return median(each.gap for each in arrivals if each.gap)
