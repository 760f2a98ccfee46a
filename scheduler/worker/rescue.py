"""Finds work that nobody is doing any more. Silent attempts are caught closer by: their hosts judge them."""

from collections import defaultdict
from collections.abc import Collection

from scheduler.executor.service.handle import kill_leftovers
from scheduler.lifecycle import failures
from scheduler.log import log
from scheduler.reasons import make_reason
from scheduler.worker import leases
from storage import items, jobs, outbox, tasks, workers
from storage.models import Worker


def patrol(
    me: str, role: str, my_tokens: Collection[tuple[int, int]], now: float, *, trust_leases: bool
) -> None:
    """`trust_leases` is false just after a sleep or an outage, when the others had no chance to renew."""
    leased = {worker.id for worker in workers.live()}
    present = set()
    for worker in workers.known():
        if worker.id == me or not (leases.has_died(worker) or (trust_leases and worker.id not in leased)):
            present.add(worker.id)
        else:
            _bury(worker, role, now)

    lost, forgotten = defaultdict(list), defaultdict(list)
    for held in items.running():
        if held.worker not in present:
            lost[held.task_id].append(held.id)
        elif held.worker == me and (held.id, held.token) not in my_tokens:
            forgotten[held.task_id].append(held.id)  # a commit went through although it reported failure
    for ids in lost.values():
        failures.lose(items.by_ids(ids), now)
    for ids in forgotten.values():
        failures.hand_back(items.by_ids(ids))
    for task in [*map(tasks.get, {*lost, *forgotten}), *tasks.unattended()]:
        tasks.wake(task)


def _bury(worker: Worker, role: str, now: float) -> None:
    """Its processes must be gone before its items run again."""
    leftovers = kill_leftovers(worker.id) if worker.machine == leases.machine() else 0
    if worker.role == "serve" and role == "run":
        return  # the next service reports this
    workers.drop(worker.id)
    machine = worker.machine.split()[0]
    log("worker lost", "warning", worker=worker.id, machine=machine, pid=worker.pid, leftovers=leftovers)
    if worker.role == "serve":
        missed, late, job_ids = tasks.unrun_since(worker.renewed_at)
        names = [jobs.by_id(job_id).name for job_id in job_ids[:10]]
        what = (
            make_reason("reason.unrun", missed=missed, late=late, jobs=names)
            if names
            else make_reason("reason.none_unrun")
        )
        down = now - worker.renewed_at
        why = make_reason("reason.unclean_stop", machine=machine, at=worker.renewed_at, down=down, what=what)
        outbox.post("service", now, reason=why)
