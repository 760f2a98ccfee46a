"""Keeps messages few: decides which go out, and which are folded into what people already know.

A folded alert is not lost. The newest is held, and goes out later, saying how many it stands for.
"""

from storage import outbox, tasks
from storage.models import Job, Task
from storage.outbox import TROUBLE, Incident, Message
from storage.states import Trigger

HOUR = 3600
AGAIN = 12 * HOUR  # the same cause alerts in full again after this: every night, for a nightly job
NOTICE_AGAIN = 3 * HOUR
FLAPPING = 3 * HOUR  # the third recovery within this is not believed at once
CALM = 600


def admits(message: Message, job: Job, now: float) -> bool:
    """Whether a new message goes out now."""
    if message.kind == "service":
        return True
    incident = outbox.incident(job.id)
    if message.kind in TROUBLE:
        told = _trouble(message, job, incident, now)
    elif message.kind == "recovered":
        told = _recovery(message, job, incident, now)
    else:
        told = job.muted_until <= now and _notice(message, incident, now)
    if not told:
        message.change(withheld="muted" if job.muted_until > now else "folded")
    return told


def release(incident: Incident, job: Job | None, now: float) -> Message | None:
    """The held message, now that its time has come."""
    if job and job.muted_until > now:
        incident.change(release_at=job.muted_until)
        return None
    message = outbox.message(incident.held_id)
    incident.change(held_id=None, release_at=None)
    if not (message and job and job.key):
        return None
    if message.kind in TROUBLE:
        incident.change(folded=max(incident.folded - 1, 0))
    message.change(withheld=None)
    return message


def note_told(message: Message, incident: Incident, targets: list[str], now: float) -> None:
    if incident.folded:
        message.change(data=message.data | {"folded": incident.folded})
    incident.change(folded=0, held_id=None, release_at=None, told_at=now)
    if message.kind == "recovered":
        close(incident)
    else:
        incident.change(
            opened_at=incident.opened_at or now,
            causes={_cause(message): now} | incident.causes,
            targets=list(dict.fromkeys([*incident.targets, *targets])),
        )


def close(incident: Incident) -> None:
    cleared = dict.fromkeys(("opened_at", "held_id", "release_at", "escalate_at"))
    incident.change(**cleared, causes={}, targets=[], acked=False, folded=0)


def acknowledge(job_id: int, by: str, now: float) -> None:
    """Ends the reminders and the summaries. A new cause, or the next night's failure, still alerts."""
    incident = outbox.incident(job_id)
    incident.change(escalate_at=None, acked=incident.opened_at is not None)
    held = outbox.message(incident.held_id)
    if held and held.kind in TROUBLE:
        incident.change(held_id=None, release_at=None)
    for alert in outbox.alerts(100, [job_id]):
        if alert.kind in TROUBLE and not alert.acked_at:
            alert.change(acked_at=now, acked_by=by)
    for delivery in outbox.pending_of(job_id):
        if delivery.topic in outbox.RUNGS:
            delivery.change(state="dropped", settled_at=now)


def _trouble(message: Message, job: Job, incident: Incident, now: float) -> bool:
    cause, by_hand = _cause(message), _by_hand(_task(message))
    if message.data.get("known") and incident.opened_at and not by_hand:
        if (held := outbox.message(incident.held_id)) and held.kind == "recovered":
            incident.change(held_id=None, release_at=None)
        return False
    news = by_hand or now - incident.causes.get(cause, 0) >= AGAIN
    if news and job.muted_until <= now:
        incident.change(causes=incident.causes | {cause: now}, alert_id=message.id, acked=False)
        return True
    incident.change(folded=incident.folded + 1, held_id=message.id)
    if news:
        incident.change(release_at=job.muted_until, alert_id=message.id, acked=False)
    elif incident.acked:
        incident.change(held_id=None, release_at=None)
    else:  # after an hour, then after four
        gap = max(HOUR, 3 * (incident.told_at - (incident.opened_at or now)))
        incident.change(release_at=incident.told_at + min(gap, AGAIN))
    return False


def _recovery(message: Message, job: Job, incident: Incident, now: float) -> bool:
    earlier = [at for at in incident.recoveries if now - at < FLAPPING]
    incident.change(recoveries=[*earlier[-1:], now], escalate_at=None)
    if not incident.opened_at or job.muted_until > now:
        close(incident)
        return False
    if len(earlier) < 2 or _by_hand(_task(message)):
        incident.change(noticed={})
        return True
    incident.change(held_id=message.id, release_at=now + max(CALM, 1.5 * (now - earlier[-1])))
    return False


def _notice(message: Message, incident: Incident, now: float) -> bool:
    """What a job says, and its successes, were asked for. News of its trouble can come too often."""
    if message.kind == "ended" and message.data["status"] != "succeeded":
        kind = message.data["status"]
    elif message.kind == "notice" and "items" not in message.data["reason"]:
        kind = _cause(message)
    else:
        return True
    alert = outbox.message(incident.alert_id)
    closes_alert = message.kind == "ended" and alert is not None and alert.task_id == message.task_id
    return now_and_then(incident, kind, now, _task(message)) or closes_alert


def now_and_then(incident: Incident, kind: str, now: float, task: Task | None) -> bool:
    """Whether it is time for another of this kind. If so, it counts as sent."""
    if now - incident.noticed.get(kind, 0) < NOTICE_AGAIN and not _by_hand(task):
        return False
    incident.change(noticed=incident.noticed | {kind: now})
    return True


def _cause(message: Message) -> str:
    return str((message.data.get("reason") or {}).get("code", message.kind))


def _task(message: Message) -> Task | None:
    return tasks.by_id(message.task_id) if message.task_id else None


def _by_hand(task: Task | None) -> bool:
    """Someone started or retried it, and waits to hear. Only `retry` opens a task after it has started."""
    return bool(task and (task.trigger is Trigger.RUN or task.times_retried))
