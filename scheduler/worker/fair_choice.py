"""Chooses what a worker runs next. Jobs take turns, and the one with the least running goes first."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from storage import items, tasks, workers
from storage.items import Claim, Held
from storage.tasks import Ready


@dataclass
class Pulled:
    claims: list[tuple[Claim, bool]] = field(default_factory=list)  # and whether it is on a spare worker
    exhausted: list[int] = field(default_factory=list)  # tasks that had no item after all
    left_for_others: bool = False


@dataclass(frozen=True)
class Puller:
    worker: str
    slots: int
    spare_slots: int
    job_id: int | None  # only this job's tasks

    def pull(self, running: Sequence[Held], on_spares: Collection[int], now: float, *, share: bool) -> Pulled:
        ready = [task for task in tasks.ready() if self.job_id in (None, task.job_id)]
        by_job, by_skill = Counter(each.job_id for each in running), Counter(each.skill for each in running)
        mine = [each for each in running if each.worker == self.worker]
        mine_by_job = Counter(each.job_id for each in mine)
        spares = sum(each.id in on_spares for each in mine)
        free, free_spares = self.slots - (len(mine) - spares), self.spare_slots - spares

        def room(task: Ready) -> float:
            return min(
                (task.concurrency or math.inf) - by_job[task.job_id],
                (task.skill_concurrency or math.inf) - by_skill[task.skill],
            )

        pulled, allowed = Pulled(), math.inf
        if share and ready and (capacity := workers.capacity()) > self.slots:
            # Slow items should spread over the machines, not go to the one that woke first.
            waiting = (min(room(task), items.count_claimable(task.id, capacity)) for task in ready[:capacity])
            demand = len(running) + sum(max(count, 0) for count in waiting)
            allowed = math.ceil(demand * self.slots / capacity) - len(mine)

        while free > 0 or free_spares > 0:
            ready = [task for task in ready if room(task) > 0 and mine_by_job[task.job_id] < self.slots]
            task = min(ready, key=lambda task: by_job[task.job_id], default=None)
            if task is None or (free <= 0 and by_job[task.job_id]):
                break
            if len(pulled.claims) >= allowed and by_job[task.job_id]:
                pulled.left_for_others = True
                break
            ready.remove(task)
            claims = items.claim(task.id, 1, self.worker, now, least_tried=bool(task.probe_at))
            if not claims:
                pulled.exhausted.append(task.id)
                continue
            more = task.stage == "steps" and not task.probe_at
            tasks.note_claim(task.id, claims[0].batch, now, more=more)
            ready += [task] * more
            pulled.claims.append((claims[0], free <= 0))
            free, free_spares = (free - 1, free_spares) if free > 0 else (free, free_spares - 1)
            by_job[task.job_id] += 1
            mine_by_job[task.job_id] += 1
            by_skill[task.skill] += 1
        return pulled
