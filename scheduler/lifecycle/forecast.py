"""The forecast: how long some items will take, from how long others took. Pure.

`workload.py` reads what it needs from the database, and `finish_by.py` acts on it.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from types import MappingProxyType
from typing import NamedTuple

ENOUGH = 5  # finished items of a task, from which on its job's history is left out
_DRIFT = 0.1  # the least error, since a machine's speed changes
_DRIFT_BETWEEN_TASKS = 0.25
_STANDARD_ERRORS = 2.5  # on each side of the forecast. The usual 2 is too few for items of very mixed sizes
_ASSUMED_SCATTER = 0.5  # counts as one more sample, so that a few alike do not give a narrow range
_ASSUMED_REQUIRED_SHARE = 0.5  # until an item has run without its optional steps
_MOST_MARGIN = 1.25  # on the forecast, when choosing how many items lose their optional steps
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Sample(NamedTuple):
    """A finished item."""

    seconds: float
    size: int | None = None  # of its file
    degraded: bool = False  # it ran without its optional steps
    held: Mapping[str, float] = MappingProxyType({})  # the seconds for which it held each resource


class OpenItem(NamedTuple):
    """An item that is running or has yet to run."""

    number: int
    size: int | None = None
    spent: float = 0  # seconds of work that it need not repeat
    is_running: bool = False
    wait: float = 0  # seconds until it may start
    degraded: bool = False  # it is settled that it runs without its optional steps


class Dropping(NamedTuple):
    """Which items lose their optional steps: a share of them, spread evenly from the item `first` on."""

    share: float = 0
    first: int = 0

    def includes(self, number: int) -> bool:
        # Multiples of the golden ratio spread evenly for any share, and a larger share only adds items.
        return (number - self.first) * _GOLDEN_RATIO % 1 < self.share


@dataclass(frozen=True)
class Room:
    """How many items can run side by side."""

    at_once: int
    resources: Mapping[str, int] = field(default_factory=dict)  # the slots of each
    beside_others: int | None = None  # `at_once` for as long as other jobs take their share of the workers
    delay_by_others: float = 0  # the most seconds that their work can cost


@dataclass(frozen=True)
class Work:
    """What there is to do. Only the first items need be listed: the others are taken to be like them."""

    listed: Sequence[OpenItem] = ()  # in the order in which they start
    more: int = 0
    other_stages: float = 0  # the seconds of `before`, the source and `after`, as far as they are to come


class Forecast(NamedTuple):
    """Seconds from now until the work is done."""

    seconds: float
    low: float
    high: float
    average: float  # of one item
    limited_by: str | None = None  # a resource, if that and not the number of workers sets the pace


class _Line(NamedTuple):
    """An item's seconds as a function of its size."""

    fixed: float
    per_byte: float
    scatter: float  # the typical error for one item, as a share of the average


@dataclass(frozen=True)
class Speed:
    """How long a job's items take."""

    average: float
    fixed: float
    per_byte: float = 0
    scatter: float = 0
    samples: int = 1
    drift: float = 0
    required_share: float | None = None  # of an item's time, which remains without its optional steps
    held_shares: Mapping[str, float] = field(default_factory=dict)  # of an item's time, by resource

    @classmethod
    def given(cls, seconds: float) -> "Speed":
        """Return the speed of items that each take exactly this long."""
        return cls(seconds, seconds)

    def seconds_for(self, size: int | None) -> float:
        return self.average if size is None else self.fixed + self.per_byte * size


def learn(own: Sequence[Sample], history: Sequence[Sample] = ()) -> Speed | None:
    """Return the speed that a task's finished items show, or None if there is no data.

    While they are few, the job's history says how time depends on size, and they correct its pace.
    """
    whole = [each for each in own if not each.degraded]
    earlier = [each for each in history if not each.degraded]
    degraded = [each for each in own if each.degraded] or [each for each in history if each.degraded]
    uses_history = bool(earlier) and len(whole) < ENOUGH
    basis = earlier if uses_history else whole or degraded
    if not any(each.seconds > 0 for each in basis):
        return None
    line, average = _best_line(basis), fmean(each.seconds for each in basis)
    unscaled = Speed(average, line.fixed, line.per_byte)
    pace = 1.0
    if uses_history and whole:
        pace = (len(whole) * _pace(whole, unscaled) + 1) / (len(whole) + 1)
    required_share = None
    if degraded:
        required_share = min(_pace(degraded, unscaled) / pace, 1)
    return Speed(
        average=average * pace,
        fixed=line.fixed * pace,
        per_byte=line.per_byte * pace,
        scatter=math.sqrt((len(basis) * line.scatter**2 + _ASSUMED_SCATTER**2) / (len(basis) + 1)),
        samples=len(basis),
        drift=_DRIFT if own and not uses_history else _DRIFT_BETWEEN_TASKS,
        required_share=required_share,
        held_shares=_held_shares(basis),
    )


def forecast(speed: Speed, work: Work, room: Room, dropping: Dropping | None = None) -> Forecast:
    """Return how long the work will take, by giving each item in turn to the first slot that is free."""
    required = _ASSUMED_REQUIRED_SHARE if speed.required_share is None else speed.required_share
    dropping = dropping or Dropping()
    whole = [speed.seconds_for(item.size) for item in work.listed]
    average = fmean(whole) if whole else speed.average
    needs = []
    for item, seconds in zip(work.listed, whole, strict=True):
        is_degraded = item.degraded or (not item.is_running and dropping.includes(item.number))
        expected = seconds * required if is_degraded else seconds
        # An item that is overdue is not about to end: the longer it has run, the longer it may go on.
        needs.append(max(expected - item.spent, 0.1 * item.spent))
    each_more = average * (1 - dropping.share * (1 - required))

    def span(slots: int, share: float = 1) -> float:
        return share * _span(needs, work.more, each_more, slots)

    seconds, limited_by = span(room.at_once), None
    if room.beside_others:
        seconds = min(span(room.beside_others), seconds + room.delay_by_others)
    for resource, slots in room.resources.items():
        share = speed.held_shares.get(resource, 0) if speed.held_shares else 1
        through_resource = span(slots, share) + (1 - share) * (needs[-1] if needs else each_more)
        if slots < room.at_once and through_resource > seconds:
            seconds, limited_by = through_resource, resource
    for item, need in zip(work.listed, needs, strict=True):
        seconds = max(seconds, item.wait + need)
    seconds += work.other_stages

    # Both are uncertain: the speed that the samples gave, and the sum of the items that are left.
    count = max(len(needs) + work.more, 1)
    error = math.hypot(
        speed.drift, _STANDARD_ERRORS * speed.scatter * math.sqrt(1 / speed.samples + 1 / count)
    )
    return Forecast(seconds, seconds / (1 + error), seconds * (1 + error), average, limited_by)


def least_dropping(speed: Speed, work: Work, room: Room, seconds: float, first: int) -> Dropping:
    """Return the fewest items that must lose their optional steps for the work to fit, or else all.

    It leaves a margin. That shrinks with the work, so later items get back what was not needed.
    """

    def fits(share: float) -> bool:
        found = forecast(speed, work, room, Dropping(share, first))
        return min(found.high, found.seconds * _MOST_MARGIN) <= seconds

    if fits(0):
        return Dropping(0, first)
    too_few, enough = 0.0, 1.0
    for _ in range(7):
        middle = (too_few + enough) / 2
        if fits(middle):
            enough = middle
        else:
            too_few = middle
    return Dropping(enough, first)


def _span(needs: Sequence[float], more: int, each_more: float, slots: int) -> float:
    """Return when the last item ends, if `needs` and then `more` equal ones share so many slots."""
    slots = max(min(slots, len(needs) + more), 1)
    rounds, rest = divmod(more, slots)
    free_at = [0.0] * slots
    for seconds in [*needs, *[each_more] * rest]:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at) + rounds * each_more


def _best_line(samples: Sequence[Sample]) -> _Line:
    """Choose between the same time for all, time in proportion to size, and a fixed time plus that.

    Each is judged by how well it predicts every sample from the others, so that size is used only where
    it does predict better.
    """
    times = [each.seconds for each in samples]
    sizes = [each.size for each in samples if each.size is not None]
    count, average = len(times), fmean(times)
    if count == 1:
        return _Line(average, 0, _ASSUMED_SCATTER)

    def judged(fixed: float, per_byte: float, leverages: Sequence[float]) -> _Line:
        # A residual divided by 1 - leverage is the error that the fit would make without that sample.
        errors = [
            (each.seconds - fixed - per_byte * (each.size or 0)) / max(1 - leverage, 1e-9)
            for each, leverage in zip(samples, leverages, strict=True)
        ]
        return _Line(fixed, per_byte, math.sqrt(fmean(error**2 for error in errors)) / average)

    lines = [judged(average, 0, [1 / count] * count)]
    if len(sizes) == count and len(set(sizes)) > 1:
        total, middle = sum(sizes), fmean(sizes)
        lines.append(judged(0, sum(times) / total, [size / total for size in sizes]))
        squares = sum((size - middle) ** 2 for size in sizes)
        slope = sum((size - middle) * time for size, time in zip(sizes, times, strict=True)) / squares
        if count > 2 and 0 < slope < average / middle:
            leverages = [1 / count + (size - middle) ** 2 / squares for size in sizes]
            lines.append(judged(average - slope * middle, slope, leverages))
    return min(lines, key=lambda line: line.scatter)


def _pace(samples: Sequence[Sample], speed: Speed) -> float:
    """Return the time that the samples took, as a multiple of what this speed predicts for them."""
    predicted = sum(speed.seconds_for(each.size) for each in samples)
    return sum(each.seconds for each in samples) / predicted if predicted else 1


def _held_shares(samples: Sequence[Sample]) -> dict[str, float]:
    total = sum(each.seconds for each in samples)
    shares: dict[str, float] = defaultdict(float)
    for each in samples:
        for resource, seconds in each.held.items():
            shares[resource] += seconds / total
    return dict(shares)
