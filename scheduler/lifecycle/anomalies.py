"""Counts anomalies, and stores the alert in the same transaction."""

from typing import Any

from scheduler.config import Options
from scheduler.lifecycle import rules
from scheduler.log import log
from scheduler.reasons import Reason
from storage import fingerprints, jobs, outbox
from storage.models import Item, Task


def count(task: Task, options: Options, item: Item, reason: Reason, now: float) -> None:
    task.change(anomalies=task.anomalies + 1, reason=reason)
    about = {"task": task.label, "dispatch": task.dispatch, "batch": item.batch, "item": item.value or None}
    log("anomaly", "warning", **about, attempt=item.attempt, anomalies=task.anomalies, reason=reason)
    if rules.should_alert(options, task.anomalies, reason["code"], task.alerted or ()):
        task.change(alerted=[*(task.alerted or ()), reason["code"]])
        alert("anomalies", task, now, reason, item)


def alert(kind: str, task: Task, now: float, reason: Reason | None, item: Item | None = None) -> None:
    """The batch and heartbeat are the item's if there is one, else the task's."""
    data: dict[str, Any] = {"batch": task.batch, "item": None, "last_heartbeat": task.last_heartbeat}
    earlier = None
    if item:
        data = {"batch": item.batch, "item": item.value or None, "last_heartbeat": item.heartbeat}
        earlier = fingerprints.get(item.fingerprint, task.job_id) if item.fingerprint else None
    known = bool(earlier and earlier.strikes and earlier.task_id != task.id)
    outbox.post(kind, now, task.job_id, task.id, reason=reason, anomalies=task.anomalies, known=known, **data)
    jobs.by_id(task.job_id).change(alerting=True)
