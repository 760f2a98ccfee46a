"""Chooses what a worker runs next. Jobs take turns, and the one with the fewest running items goes first.

A backfill gets only the slots that no live task wants.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from scheduler.config import Catalog
from scheduler.lifecycle.resources import SlotAllocator
from storage import item_claims, tasks, workers
from storage.item_claims import Claim
from storage.queries import progress, work
from storage.queries.work import ClaimedItem, ReadyTask
from storage.states import Stage


class Capacity(NamedTuple):
    """Who a worker is, and what it may take."""

    worker: str
    slots: int
    spare_slots: int = 0  # only for jobs with nothing running, so that a long batch starves no light job
    job_id: int | None = None  # it takes only this job's tasks
    machine: str = ""
    resources: Mapping[str, int] = MappingProxyType({})  # its machine's own


@dataclass
class Choice:
    claims: list[tuple[Claim, bool]] = field(default_factory=list)  # and whether each is on a spare slot
    exhausted: list[int] = field(default_factory=list)  # tasks that had no item after all
    left_for_others: bool = False


class _Load:
    """Counts the running items that the limits are about."""

    def __init__(self, running: Sequence[ClaimedItem], worker: str) -> None:
        self.by_job = Counter(item.job_id for item in running)
        self.by_skill = Counter(item.skill for item in running)
        self.here_by_job = Counter(item.job_id for item in running if item.worker == worker)

    def add(self, task: ReadyTask) -> None:
        self.by_job[task.job_id] += 1
        self.by_skill[task.skill] += 1
        self.here_by_job[task.job_id] += 1

    def room(self, task: ReadyTask) -> float:
        """Return how many more items the task's job and skill may run, over all workers."""
        return min((task.concurrency or math.inf) - self.by_job[task.job_id], self.room_in_skill(task))

    def room_in_skill(self, task: ReadyTask) -> float:
        return (task.skill_concurrency or math.inf) - self.by_skill[task.skill]


def claim_next(
    capacity: Capacity,
    catalog: Catalog,
    running: Sequence[ClaimedItem],
    on_spares: Collection[int],
    now: float,
    *,
    share: bool,
) -> Choice:
    """Claim items, one at a time, until the worker's slots are full or no task may run more.

    `running` has the items of all workers, and `on_spares` the IDs of those on this one's spare slots. With
    `share`, it takes only its part of the waiting work, so that slow items spread over the machines.
    """
    load = _Load(running, capacity.worker)
    here = [item for item in running if item.worker == capacity.worker]
    spares_used = sum(item.id in on_spares for item in here)
    free_slots = capacity.slots - (len(here) - spares_used)
    free_spares = capacity.spare_slots - spares_used
    if free_slots <= 0 and free_spares <= 0:
        return Choice()
    misses_allowed = len(running) + 1  # a task whose last item runs still looks ready
    all_slots = max(workers.capacity(), capacity.slots) if share else capacity.slots
    most_claims = all_slots + capacity.spare_slots
    allocator = SlotAllocator(catalog, capacity.worker, capacity.machine, capacity.resources, now)
    ready = _shortlist(capacity, load, allocator, now, most_claims + misses_allowed)
    allowed = _fair_share(capacity, all_slots, ready, load) - len(here)

    choice = Choice()
    while free_slots > 0 or free_spares > 0:
        ready = [
            task
            for task in ready
            if load.room(task) > 0
            and load.here_by_job[task.job_id] < capacity.slots
            and not allocator.keeps_waiting(task)
        ]
        task = min(ready, key=lambda task: (bool(task.backfill_id), load.by_job[task.job_id]), default=None)
        if task is None:
            break
        job_is_running, needs_spare = load.by_job[task.job_id] > 0, free_slots <= 0
        if needs_spare and (job_is_running or task.backfill_id):
            break
        if job_is_running and len(choice.claims) >= allowed:
            choice.left_for_others = True
            break
        ready.remove(task)
        if task.uses_resources:
            claims = allocator.claim(task)
        else:
            claims = item_claims.claim(task.id, 1, capacity.worker, now, least_tried=bool(task.probe_at))
        if not claims:
            choice.exhausted.append(task.id)
            if len(choice.exhausted) == misses_allowed:  # the shortlist may be too short to fill the slots
                tried, misses_allowed = set(choice.exhausted), 4 * misses_allowed
                longer = _shortlist(capacity, load, allocator, now, most_claims + misses_allowed)
                ready = [each for each in longer if each.id not in tried]
            continue
        has_more = task.stage == Stage.STEPS and not task.probe_at
        tasks.note_claim(task.id, claims[0].batch, now, has_more=has_more)
        if has_more:
            ready.append(task)
        choice.claims.append((claims[0], needs_spare))
        load.add(task)
        if needs_spare:
            free_spares -= 1
        else:
            free_slots -= 1
    return choice


def _shortlist(
    capacity: Capacity, load: _Load, allocator: SlotAllocator, now: float, length: int
) -> list[ReadyTask]:
    """Return the ready tasks that can be among the first `length` choices, the longest waiting first.

    Thousands may be ready, and every commit asks. Mostly the oldest will do. If too many of those may be held
    back, it goes by the groups of tasks that are held back together, and reads none that cannot run now.
    """
    oldest = work.ready_tasks(now, capacity.job_id, 2 * length)
    unhindered = [task for task in oldest if not (task.skill_concurrency or task.awaited)]
    if len(oldest) < 2 * length or _count_idle_jobs(unhindered, load) >= length:
        return oldest
    found = []
    for group, sample in work.ready_groups().items():
        if load.room_in_skill(sample) <= 0 or allocator.keeps_waiting(sample):
            continue
        oldest = work.ready_tasks(now, capacity.job_id, 2 * length, group)
        if len(oldest) < 2 * length or capacity.job_id or _count_idle_jobs(oldest, load) >= length:
            found += oldest
        else:
            found += work.first_ready_of_each_job(now, length, group)
    return sorted(found, key=lambda task: (task.ready_at, task.id))


def _count_idle_jobs(ready: Sequence[ReadyTask], load: _Load) -> int:
    """Count the jobs with nothing running among these live tasks. No younger task goes before theirs."""
    return len({task.job_id for task in ready if not (load.by_job[task.job_id] or task.backfill_id)})


def _fair_share(capacity: Capacity, all_slots: int, ready: Sequence[ReadyTask], load: _Load) -> float:
    """Return how many of all running and waiting items fall to this worker, by its part of all slots."""
    if all_slots <= capacity.slots:
        return math.inf
    demand: float = load.by_job.total()
    for task in ready[:all_slots]:
        demand += max(min(load.room(task), progress.count_claimable(task.id, all_slots)), 0)
    return math.ceil(demand * capacity.slots / all_slots)
