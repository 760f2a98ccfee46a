"""Counts a task's anomalies, and posts its alerts in the transaction that makes them true."""

from scheduler.config import Options
from scheduler.lifecycle import rules
from scheduler.log import log
from scheduler.reasons import Reason
from storage import fingerprints, items, jobs, outbox, tasks
from storage.messages import AnomaliesAlert, JobAlert
from storage.models import Item, Task


def count(task: Task, options: Options, item: Item, reason: Reason, now: float) -> None:
    """Count an attempt that failed or was lost, and alert if the task has had too many."""
    tasks.count_anomaly(task, reason)
    about = {
        "task": task.label,
        "dispatch": task.dispatch_id,
        "batch": item.batch,
        "item": item.value or None,
    }
    log("anomaly", "warning", **about, attempt=item.attempt, anomalies=task.anomalies, reason=reason)
    if task.has_own_report:
        return
    if rules.should_alert(options, task.anomalies, reason["code"], task.alerted or ()):
        tasks.note_alert(task, reason["code"])
        if not item.failure_number:  # the alert's buttons name the item by that number
            items.note_failure(task, item, reason, spends_retry=False)
        alert(AnomaliesAlert, task, now, reason, item)


def alert(
    kind: type[JobAlert], task: Task, now: float, reason: Reason | None, item: Item | None = None
) -> None:
    """Post an alert about a task. The batch and heartbeat are the item's if there is one."""
    if item:
        body = kind(
            reason,
            task.anomalies,
            item.batch,
            item.value or None,
            item.heartbeat,
            known=_has_failed_before(task, item),
            failure_number=item.failure_number,
        )
    else:
        body = kind(reason, task.anomalies, task.batch, None, task.last_heartbeat)
    outbox.post(body, now, task.job_id, task.id)
    jobs.set_alerting(jobs.by_id(task.job_id), True)


def _has_failed_before(task: Task, item: Item) -> bool:
    earlier = fingerprints.get(item.fingerprint, task.job_id) if item.fingerprint else None
    return bool(earlier and earlier.strikes and earlier.task_id != task.id)
