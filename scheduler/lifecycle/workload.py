"""Reads what `forecast.py` needs: a job's speed, the work that a task has left, and the room for it.

It reads a limited number of rows, however many items a task has, and changes none.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from scheduler.config import Catalog, Options, TaskSnapshot, segments
from scheduler.lifecycle import delays, resources, rules, snapshots
from scheduler.lifecycle.forecast import (
    ENOUGH,
    Dropping,
    Forecast,
    OpenItem,
    Room,
    Sample,
    Speed,
    Work,
    forecast,
    learn,
)
from storage import tasks, workers
from storage.items import size_in
from storage.models import Task
from storage.queries import speed as stored
from storage.queries.speed import ItemTimes
from storage.queries.work import claimed_items
from storage.states import NEVER, Stage, WaitReason

SAMPLES = 100  # finished items, of the task and again of its job's history
LISTED = 1000  # open items whose sizes are read
LISTED_IF_ALIKE = 100  # where size makes no difference to an item's time
_MOST_WINDOWS = 100  # to avoid, that one forecast steps over
_NO_KNOWN_END = (WaitReason.APPROVAL, WaitReason.OUTAGE, WaitReason.OVERLAP, WaitReason.DISK_SPACE)


class Finish(NamedTuple):
    """When work is expected to end."""

    at: float
    earliest: float
    latest: float

    def rounded(self, now: float) -> "Finish":
        """Return the times in whole minutes, unless they are so near that seconds matter."""
        step = 60 if self.at - now > 600 else 1
        at, latest = (math.ceil(each / step) * step for each in (self.at, self.latest))
        return Finish(at, self.earliest // step * step, latest)


@dataclass(frozen=True)
class Workload:
    """All that goes into the forecast of one task."""

    speed: Speed
    work: Work
    room: Room
    snapshot: TaskSnapshot
    catalog: Catalog
    start: float  # now, or when the task is due
    opened_at: float

    def forecast(self, dropping: Dropping | None = None) -> Forecast:
        return forecast(self.speed, self.work, self.room, dropping)

    def finish(self, dropping: Dropping | None = None) -> Finish:
        """Return the forecast as times, allowing for `avoid` and `deadline`."""
        found, options = self.forecast(dropping), self.snapshot.options
        cut_off = NEVER
        if options.deadline:  # the items that are running then may still finish
            cut_off = max(self.opened_at + options.deadline, self.start) + found.average
            cut_off += self.work.other_stages
        ends = [self._after(seconds) for seconds in (found.seconds, found.low, found.high)]
        return Finish(*(min(end, cut_off) for end in ends))

    def seconds_until(self, end: float) -> float:
        """Return the time for work that is left before `end`, which leaves out the windows to avoid."""
        return sum(max(min(until, end) - since, 0) for since, until in self._working_times)

    def _after(self, seconds: float) -> float:
        for since, until in self._working_times:
            if seconds <= until - since:
                return since + seconds
            seconds -= until - since
        return NEVER

    @cached_property
    def _working_times(self) -> list[tuple[float, float]]:
        return _between_windows(self.snapshot.options, self.catalog, self.start)


def finish_of(task: Task, catalog: Catalog, now: float) -> Finish | None:
    """Return when an open task is expected to end, or None if that cannot be told."""
    snapshot = None if task.has_ended else snapshots.find(task.id)
    workload = of_task(task, snapshot, catalog, now) if snapshot else None
    return workload.finish(dropping_of(task, now)) if workload else None


def dropping_of(task: Task, now: float) -> Dropping:
    """Return which of the items that start from now on lose their optional steps."""
    if task.degrade_at and now >= task.degrade_at:
        return Dropping(share=1)
    return Dropping(*task.dropping or ())


def of_task(
    task: Task, snapshot: TaskSnapshot, catalog: Catalog, now: float, slots: int = 1
) -> Workload | None:
    """Return what an open task has left. It is None without data, or while nobody knows how long it waits.

    `slots` stands in for the workers if none is registered.
    """
    if task.stage is not Stage.STEPS or task.cancel_reason or task.waiting_why in _NO_KNOWN_END:
        return None
    speed = speed_of(task.job_id, snapshot, task)
    if not speed or not task.left:
        return None
    room = room_for(snapshot, catalog, slots, beside=_other_jobs(task.job_id, now))
    if not all(room.resources.values()):
        return None
    listed = _open_items(task, now, LISTED if speed.per_byte else LISTED_IF_ALIKE)
    work = Work(
        [item for item in listed if item],
        more=max(task.left - len(listed), 0),
        other_stages=stage_seconds(task.job_id).get(Stage.AFTER, 0) if snapshot.skill.after else 0,
    )
    return Workload(speed, work, room, snapshot, catalog, now, task.opened_at or now)


def speed_of(job_id: int, snapshot: TaskSnapshot, task: Task | None = None) -> Speed | None:
    """Return the speed that a task's finished items show, and then those of its job's earlier tasks.

    Tasks of another skill do not count. Those with other parameters of their own count only as a last resort.
    """
    own = _samples(task, snapshot, SAMPLES) if task and task.work_seconds else []
    if len(own) >= ENOUGH and not any(step.optional for step in snapshot.skill.steps):
        return learn(own)  # the history could add nothing
    earlier = [
        each
        for each in stored.tasks_that_worked(job_id)
        if each.skill in (None, snapshot.skill.name) and not (task and each.id == task.id)
    ]
    params = (task.params if task else None) or {}
    history: list[Sample] = []
    for each in [each for each in earlier if (each.params or {}) == params] or earlier:
        if len(history) < SAMPLES:
            history += _samples(each, snapshot, SAMPLES - len(history))
    return learn(own, history)


def stage_seconds(job_id: int) -> dict[Stage, float]:
    """Return how long `before`, the source and `after` took in the job's last task that did work."""
    ended = [each for each in stored.tasks_that_worked(job_id) if each.has_ended]
    return stored.stage_seconds(ended[0].id) if ended else {}


class OtherJobs(NamedTuple):
    """The work of other jobs that is running now."""

    jobs: int = 0
    running: int = 0
    seconds: float = 0  # that they have left, added up over their items


def room_for(snapshot: TaskSnapshot, catalog: Catalog, slots: int, beside: OtherJobs | None = None) -> Room:
    """Return how many of a job's items can run side by side. `slots` counts if no worker is registered."""
    live = workers.live()
    slots = sum(each.slots for each in live if each.role != "run") or sum(e.slots for e in live) or slots
    at_once = rules.at_once(snapshot, slots)
    offered = dict.fromkeys(snapshot.skill.resources, 0)
    for pool in resources.pools(catalog) if offered else ():
        if pool.resource in offered:
            offered[pool.resource] += pool.slots
    if not beside or not beside.jobs:
        return Room(at_once, offered)
    # Jobs take turns, so this one gets an equal share, or what the others leave.
    share = max(slots // (beside.jobs + 1), slots - beside.running, 1)
    return Room(at_once, offered, min(at_once, share), beside.seconds / slots)


def _other_jobs(job_id: int, now: float) -> OtherJobs:
    running = Counter(item.task_id for item in claimed_items() if item.job_id != job_id)
    others = [tasks.get(task_id) for task_id in running]
    seconds = 0.0
    for task in others:
        each = task.work_seconds / task.done if task.done else now - (task.started_at or now)
        seconds += task.left * each
    return OtherJobs(len({task.job_id for task in others}), running.total(), seconds)


def _samples(task: Task, snapshot: TaskSnapshot, most: int) -> list[Sample]:
    last_uses = _resource_of_last_segment(snapshot)
    samples = []
    for item in stored.last_done(task.id, most):
        if not item.started_at or not item.finished_at or item.finished_at < item.started_at:
            continue
        parts = [(uses, seconds) for _, uses, seconds in item.segments]
        parts.append((last_uses, item.finished_at - item.started_at))
        held: dict[str, float] = defaultdict(float)
        for uses, seconds in parts:
            if uses:
                held[uses] += seconds
        samples.append(Sample(sum(seconds for _, seconds in parts), size_in(item.stamp), item.degraded, held))
    return samples


def _resource_of_last_segment(snapshot: TaskSnapshot) -> str | None:
    segment = segments.segment_at(snapshot, "steps", 0)
    while not segment.is_last:
        segment = segments.segment_at(snapshot, "steps", segment.end)
    return segment.uses


def _open_items(task: Task, now: float, most_claimable: int) -> list[OpenItem | None]:
    """Return the task's first open items. One that waits for people or for the next task is None."""

    def describe(item: ItemTimes, *, is_running: bool = False) -> OpenItem | None:
        if item.waiting_why in (WaitReason.APPROVAL, WaitReason.NEXT_TASK):
            return None
        spent = sum(seconds for _, _, seconds in item.segments)
        if is_running:
            spent += max(now - (item.started_at or now), 0)
        wait = max(item.not_before - now, 0) if item.waiting_why is WaitReason.BACKOFF else 0
        return OpenItem(item.number, size_in(item.stamp), spent, is_running, wait, item.degraded)

    return [
        *(describe(item, is_running=True) for item in stored.running(task.id, LISTED)),
        *map(describe, stored.next_claimable(task.id, most_claimable)),
        *map(describe, stored.waiting(task.id, LISTED)),
    ]


def _between_windows(options: Options, catalog: Catalog, start: float) -> list[tuple[float, float]]:
    """Return the periods from `start` on in which items may start. The last one has no end."""
    periods: list[tuple[float, float]] = []
    if options.avoid:
        windows = delays.windows_of(options, catalog)
        start = windows.end_of(start) or start
        while len(periods) < _MOST_WINDOWS and (until := windows.next_start(start)):
            periods.append((start, until))
            start = windows.end_of(until) or until
    return [*periods, (start, NEVER)]
