"""Stores what went wrong, and decides what happens next: another attempt, a hold, or giving the item up."""

import shutil
import threading
from collections.abc import Sequence

from scheduler.config import Options
from scheduler.executor.protocol import Report
from scheduler.lifecycle import anomalies, rules, snapshots
from scheduler.log import log
from scheduler.reasons import Reason, make_reason
from scheduler.worker.attempt import Running, staging
from storage import items, outbox, tasks
from storage.db.database import on_commit
from storage.models import Item, Task


def fail(running: Running, report: Report, now: float) -> None:
    if not (item := items.held(running.claim)):
        return
    task, options, reason = tasks.get(item.task_id), running.work.snapshot.options, report["reason"]
    item.change(heartbeat=report.get("heartbeat", item.heartbeat))
    tasks.note_heartbeat(task.id, item.heartbeat or now)
    items.log_attempt(task.id, item, now, reason, report.get("output"))
    anomalies.count(task, options, item, reason, now)

    hopeless = report.get("final", False) or report.get("status") in options.no_retry
    if not hopeless and item.number and _outage(task, item, options, now):
        _give_place(task, item)
        _release(item, "pending", reason=reason)
    else:
        _spend_retry(task, item, options, reason, now, hopeless=hopeless)
    if task.status == "stuck" and items.outlook(task.id)[0]:
        task.change(status="running")


def lose(lost: Sequence[Item], now: float) -> None:
    """Take back one task's items from a worker that died, froze or was cut off."""
    task, reason = tasks.get(lost[0].task_id), make_reason("reason.lost")
    if task.finished_at is not None:
        return hand_back(lost)
    snapshot = snapshots.of(task.id)
    anomalies.count(task, snapshot.options, lost[0], reason, now)
    for item in lost:
        items.log_attempt(task.id, item, now, reason, item.output)
        if snapshot.skill.output and not item.publish:
            _remove_later(staging(snapshot.skill.output, task, item.id, item.attempt))
        item.change(losses=item.losses + 1)
        if item.publish or item.losses <= rules.FREE_LOSSES:
            _release(item, "pending")
        else:
            _spend_retry(task, item, snapshot.options, reason, now)
    return None


def hand_back(stopped: Sequence[Item]) -> None:
    """For attempts that we stopped ourselves. It is nobody's fault, so nothing is counted."""
    for item in stopped:
        _release(item, "pending")


def mark_stuck(running: Running, heartbeat: float) -> None:
    claim, task = running.claim, running.work.task
    if items.update(claim, heartbeat=heartbeat):
        tasks.get(task.id).change(status="stuck")
        log("stuck", "warning", task=task.label, dispatch=task.dispatch, batch=claim.batch, item=claim.value)


def _outage(task: Task, item: Item, options: Options, now: float) -> bool:
    """True while the task is held, when a failure says nothing about its item."""
    if not task.probe_at and not task.held_at and options.hold:
        task.change(streak=task.streak + (item.reason is None))  # only an item's first failure is news
        if task.streak >= rules.OUTAGE_STREAK and task.left > 1:
            task.change(held_at=now, probe_at=now)
            if options.notify != "never":
                why = make_reason("reason.held", task=task.label, hold=options.hold)
                outbox.post("notice", now, task.job_id, task.id, reason=why)
    if task.probe_at:
        task.change(probe_at=now + rules.probe_delay(now - (task.held_at or now)))
    return bool(task.probe_at)


def _spend_retry(
    task: Task, item: Item, options: Options, reason: Reason, now: float, *, hopeless: bool = False
) -> None:
    _give_place(task, item)
    failures = item.failures + 1
    delay = None if hopeless else rules.retry_delay(options, failures)
    if delay is not None:
        _release(item, "pending", failures=failures, reason=reason, not_before=delay and now + delay)
    else:
        _release(item, "failed", failures=failures, reason=reason, finished_at=now)
        task.change(failed=task.failed + bool(item.number))


def _give_place(task: Task, item: Item) -> None:
    if not item.place:
        task.change(places=task.places + 1)
        item.change(place=task.places)


def _release(item: Item, status: str, **values: object) -> None:
    if item.stage == "source":  # what it had listed so far is listed again
        items.discard(item.task_id, "steps")
    items.release(item, status, **values)


def _remove_later(folder: str) -> None:
    """In a thread, because the folder may be on a share that hangs."""
    on_commit(threading.Thread(target=shutil.rmtree, args=(folder, True), daemon=True).start)
