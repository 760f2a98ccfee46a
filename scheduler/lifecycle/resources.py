"""Resources, such as a GPU: who offers them, and giving their slots to the items that are claimed.

`[resources]` in `cronbeat.toml` are counted over the whole installation. A machine may have its own instead.
While any live worker has its own of a resource, only such workers get the work that needs it.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from scheduler.config import Catalog
from scheduler.lifecycle import anomalies
from scheduler.lifecycle.stage_context import StageContext
from scheduler.reasons import make_reason
from storage import item_claims, items, jobs, pipeline_items, tasks, workers
from storage.item_claims import Claim
from storage.messages import SilentAlert
from storage.queries import resources as stored
from storage.queries.work import ReadyTask

_LOOKED_AT = 100  # items of one task in one commit, for one that needs nothing or what is free


class Pool(NamedTuple):
    """The slots of one resource, on one machine or in the whole installation."""

    resource: str
    machine: str | None
    slots: int

    @property
    def key(self) -> str:
        """The name under which running items store it."""
        return f"{self.resource}@{self.machine}" if self.machine else self.resource


def pools(catalog: Catalog) -> list[Pool]:
    """Return all pools that are offered now."""
    own = {
        (resource, worker.machine): Pool(resource, worker.machine, slots)
        for worker in workers.live()
        for resource, slots in (worker.resources or {}).items()
    }
    on_machines = {pool.resource for pool in own.values() if pool.slots}
    shared = [Pool(name, None, slots) for name, slots in catalog.resources.items() if name not in on_machines]
    return [pool for pool in [*own.values(), *shared] if pool.slots]


class SlotAllocator:
    """Claims items for one worker in one transaction, each with the slot that its next segment needs."""

    def __init__(
        self, catalog: Catalog, worker: str, machine: str, own: Mapping[str, int], now: float
    ) -> None:
        self._catalog, self._worker, self._machine, self._own, self._now = catalog, worker, machine, own, now

    def claim(self, task: ReadyTask) -> list[Claim]:
        """Claim the task's first item that can run here now. Those before it are left waiting for a slot."""
        for awaited in stored.awaited_by(task.id):
            if self._free_slot(awaited):
                pipeline_items.end_first_wait_for(task.id, awaited)
        context = StageContext.of(tasks.get(task.id), jobs.by_id(task.job_id), self._catalog)
        for _ in range(_LOOKED_AT):
            claims = item_claims.claim(task.id, 1, self._worker, self._now, least_tried=bool(task.probe_at))
            resource = context.resource_for(claims[0]) if claims else None
            if not resource:
                return claims
            if free := self._free_slot(resource):
                self._taken.add(free)
                pipeline_items.take_slot(claims[0], *free)
                return claims
            pipeline_items.await_resource(items.get(claims[0].id), resource, self._now)
        return []

    def keeps_waiting(self, task: ReadyTask) -> bool:
        """Tell whether the task only waits for resources, and none of them has a free slot here."""
        return bool(task.awaited) and not any(map(self._free_slot, task.awaited.split()))

    def _free_slot(self, resource: str) -> tuple[str, int] | None:
        """Return a pool's key and the lowest free slot in it, among the pools that this worker may use."""
        machine = self._machine if resource in self._own else None
        for pool in self._pools:
            if (pool.resource, pool.machine) == (resource, machine):
                slots = ((pool.key, slot) for slot in range(pool.slots))
                return next((slot for slot in slots if slot not in self._taken), None)
        return None

    @cached_property
    def _pools(self) -> list[Pool]:
        return pools(self._catalog)

    @cached_property
    def _taken(self) -> set[tuple[str | None, int | None]]:
        return {(item.slot_pool, item.slot) for item in stored.holders()}


class MissingResources:
    """Alerts for tasks that need a resource which nobody offers. A machine gets a moment to come back."""

    def __init__(self, grace: float) -> None:
        self._grace = grace
        self._missing_since: dict[str, float] = {}

    def check(self, catalog: Catalog, now: float) -> None:
        needed = [(task, name) for task in stored.tasks_that_use_any() for name in stored.awaited_by(task.id)]
        offered = {pool.resource for pool in pools(catalog)} if needed else set()
        missing = {name for _, name in needed} - offered
        self._missing_since = {name: min(self._missing_since.get(name, now), now) for name in missing}
        for task, name in needed:
            cause = f"resource:{name}"
            is_overdue = name in missing and now - self._missing_since[name] >= self._grace
            if is_overdue and cause not in (task.alerted or ()):
                tasks.note_alert(task, cause)
                anomalies.alert(SilentAlert, task, now, make_reason("reason.no_resource", resource=name))
