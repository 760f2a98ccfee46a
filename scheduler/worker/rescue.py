"""Takes back the items of workers that have died, frozen or been cut off, so that they run again.

An attempt that hangs under a live worker is not looked for here: its supervisor judges it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from scheduler.executor.service.handle import kill_leftovers
from scheduler.lifecycle import failures, snapshots
from scheduler.lifecycle.stage_context import staging_folder
from scheduler.log import log
from scheduler.reasons import make_reason
from scheduler.worker import cleanup, leases
from storage import jobs, outbox, tasks, workers
from storage.messages import ServiceAlert
from storage.models import Item, Worker
from storage.outbox import messages
from storage.queries import progress, work


class DeadWorker(NamedTuple):
    worker: Worker
    leftovers: int  # processes of its steps that were still running on this machine


def stop_dead_workers(me: str, my_renewals: leases.Renewals) -> list[DeadWorker]:
    """Find the other workers whose process is gone or whose lease has run out, and kill their steps.

    That takes time and must be over before their items run again, so call it before the transaction.
    """
    dead, lease_clock, known = [], workers.lease_clock(), workers.known()
    trust_leases = my_renewals.are_steady()  # asked after the reads, which may have lasted through an outage
    for worker in known:
        expired = trust_leases and worker.expires_at <= lease_clock
        if worker.id != me and (expired or leases.has_died(worker)):
            leftovers = kill_leftovers(worker.id) if worker.machine == leases.machine() else 0
            dead.append(DeadWorker(worker, leftovers))
    return dead


def rescue_orphans(
    me: str, role: str, dead: Sequence[DeadWorker], my_claims: Collection[tuple[int, int]], now: float
) -> None:
    """Remove dead workers, and release every running item that nobody runs. `my_claims` are (ID, token)."""
    renewals = {worker.id: worker.renewed_at for worker in workers.known()}
    for worker, leftovers in dead:
        if renewals.get(worker.id) == worker.renewed_at:  # else it came back, or was removed, in between
            del renewals[worker.id]
            _remove_dead_worker(worker, leftovers, role, now)

    lost, forgotten = defaultdict(list), defaultdict(list)
    for item in work.claimed_items():
        if item.worker not in renewals:
            lost[item.task_id].append(item.id)
        elif item.worker == me and (item.id, item.token) not in my_claims:
            forgotten[item.task_id].append(item.id)  # a commit went through although it reported failure
    for ids in lost.values():
        take_back(progress.by_ids(ids), now)
    for ids in forgotten.values():
        failures.hand_back(progress.by_ids(ids))
    for task in [*map(tasks.get, {*lost, *forgotten}), *work.tasks_without_wakeup()]:
        tasks.wake(task)


def tell_of_return(me: str, role: str, now: float) -> None:
    """Give the all-clear if this service was taken for dead, which has alerted. Call it before renewing."""
    if role == "serve" and not Worker.fetch(me):
        messages.post_all_clear(make_reason("reason.machine_back", machine=leases.machine().split()[0]), now)


def take_back(lost: Sequence[Item], now: float) -> None:
    """Count one task's running items as lost, and remove what their attempts had staged."""
    task, snapshot = tasks.get(lost[0].task_id), snapshots.find(lost[0].task_id)
    if snapshot and snapshot.skill.output:
        output = snapshot.skill.output
        folders = [
            staging_folder(output, task, item.id, item.attempt)
            for item in lost
            if not (item.publish or item.folder)
        ]
        cleanup.remove_after_commit(folders)
    failures.lose(lost, make_reason("reason.lost"), now)


def _remove_dead_worker(worker: Worker, leftovers: int, my_role: str, now: float) -> None:
    """Drop a worker's lease. If it was the service, alert that it stopped, and say what that cost."""
    if worker.role == "serve" and my_role == "run":
        return  # the next service reports this
    workers.drop(worker.id)
    machine = worker.machine.split()[0]
    log("worker lost", "warning", worker=worker.id, machine=machine, pid=worker.pid, leftovers=leftovers)
    if worker.role != "serve":
        return
    downtime = work.downtime_since(worker.renewed_at)
    cost = make_reason("reason.none_unrun")
    if downtime.job_ids:
        names = [jobs.by_id(job_id).name for job_id in downtime.job_ids[:10]]
        cost = make_reason("reason.unrun", missed=downtime.missed, late=downtime.caught_up, jobs=names)
    down = now - worker.renewed_at
    why = make_reason("reason.unclean_stop", machine=machine, at=worker.renewed_at, down=down, what=cost)
    outbox.post(ServiceAlert(why), now)
