"""Keeps messages few: decides which go out, and which are folded into what people already know.

A folded alert is not lost. The newest is deferred, and goes out later, saying how many it stands for.
"""

from dataclasses import replace

from storage import tasks
from storage.messages import JobAlert, MessageKind, Notice, Recovered, ServiceAlert, TaskSummary
from storage.models import Job, Task
from storage.outbox import incidents, messages, snoozes
from storage.outbox.models import TROUBLE, Incident, Message, Withheld
from storage.states import TaskStatus, Trigger

HOUR = 3600
SAME_CAUSE_GAP = 12 * HOUR  # then a cause alerts in full again: every night, for a nightly job
NOTICE_GAP = 3 * HOUR
FLAPPING_SPAN = 3 * HOUR  # a job that recovers for the third time within this is flapping
CALM_SPAN = 600  # how long such a job must stay well, at least, before its recovery is reported


def admit(message: Message, job: Job, now: float) -> bool:
    """Decide whether a job's new message goes out now, and record it as withheld if not."""
    body = message.body
    if isinstance(body, ServiceAlert):
        return True
    incident, muted = incidents.of_job(job.id), job.muted_until > now
    if isinstance(body, JobAlert):
        admitted = _admit_trouble(message, body, job, incident, now)
    elif isinstance(body, Recovered):
        admitted = _admit_recovery(message, job, incident, now)
    else:
        admitted = not muted and _admit_notice(message, incident, now)
    if not admitted:
        messages.withhold(message, Withheld.MUTED if muted else Withheld.FOLDED)
    return admitted


def release(incident: Incident, job: Job | None, now: float) -> Message | None:
    """Return the deferred message whose time has come, unless a mute or a snooze puts it off again."""
    message = messages.get(incident.deferred_id)
    if not message or not job or job.is_removed:
        incidents.clear_deferred(incident, now)
        return None
    is_trouble = message.kind in TROUBLE
    silent_until = max(job.muted_until, snoozes.end_of(incident.alert_id) if is_trouble else 0)
    if silent_until > now:
        incidents.move_release(incident, silent_until, now)
        return None
    incidents.clear_deferred(incident, now, unfold=is_trouble)
    messages.release(message)
    return message


def note_told(message: Message, incident: Incident, targets: list[str], now: float) -> None:
    """Record that an alert or a recovery goes out, and have it say how many folded alerts it stands for."""
    body = message.body
    assert isinstance(body, JobAlert | Recovered)
    if incident.folded:
        messages.replace_body(message, replace(body, folded=incident.folded))
    if isinstance(body, Recovered):
        incidents.close(incident, now)
    else:
        incidents.note_told(incident, _cause(body), targets, now)


def admit_repeated_notice(incident: Incident, kind: str, task: Task | None, now: float) -> bool:
    """Admit a notice unless one of its kind went out within `NOTICE_GAP`, and record it as sent."""
    if now - incident.noticed.get(kind, 0) < NOTICE_GAP and not _started_by_hand(task):
        return False
    incidents.note_notice(incident, kind, now)
    return True


def _admit_trouble(message: Message, body: JobAlert, job: Job, incident: Incident, now: float) -> bool:
    """Admit an alert whose cause is news, or whose task someone waits for. Defer a repeat."""
    if message.acked_at:  # someone dealt with it while no sender was running
        return False
    by_hand = _started_by_hand(_task_of(message))
    if body.known and incident.opened_at and not by_hand:
        deferred = messages.get(incident.deferred_id)
        if deferred and deferred.kind == MessageKind.RECOVERED:  # the job is not well after all
            incidents.clear_deferred(incident, now)
        return False

    is_news = by_hand or now - incident.causes.get(_cause(body), 0) >= SAME_CAUSE_GAP
    if is_news:
        incidents.set_alert(incident, message, now)
        if job.muted_until <= now:
            incidents.note_cause(incident, _cause(body), now)
            return True

    incidents.note_folded(incident, now)
    if is_news:
        incidents.defer(incident, message, job.muted_until, now)
    elif incident.acked:
        incidents.clear_deferred(incident, now)
    else:
        # Repeats go out one hour after the first alert, then four hours after it, and ever more rarely.
        gap = max(HOUR, 3 * (incident.told_at - (incident.opened_at or now)))
        incidents.defer(incident, message, incident.told_at + min(gap, SAME_CAUSE_GAP), now)
    return False


def _admit_recovery(message: Message, job: Job, incident: Incident, now: float) -> bool:
    """Admit a recovery if people know of the trouble. That of a flapping job waits to see if it lasts."""
    earlier = [at for at in incident.recoveries if now - at < FLAPPING_SPAN]
    incidents.note_recovery(incident, earlier[-1:], now)
    if not incident.opened_at or job.muted_until > now:
        incidents.close(incident, now)
        return False
    if len(earlier) < 2 or _started_by_hand(_task_of(message)):
        incidents.forget_notices(incident, now)
        return True
    incidents.defer(incident, message, now + max(CALM_SPAN, 1.5 * (now - earlier[-1])), now)
    return False


def _admit_notice(message: Message, incident: Incident, now: float) -> bool:
    """Admit what was asked for, such as a job's output or its success. Limit repeated bad news."""
    body = message.body
    if isinstance(body, TaskSummary) and body.status != TaskStatus.SUCCEEDED:
        alert = messages.get(incident.alert_id)
        follows_its_alert = alert is not None and alert.task_id == message.task_id
        return admit_repeated_notice(incident, body.status, _task_of(message), now) or follows_its_alert
    if isinstance(body, Notice) and "items" not in body.reason:  # one that names files is always new
        return admit_repeated_notice(incident, _cause(body), _task_of(message), now)
    return True


def _cause(body: JobAlert | Notice) -> str:
    return str(body.reason["code"] if body.reason else body.kind)


def _task_of(message: Message) -> Task | None:
    return tasks.by_id(message.task_id) if message.task_id else None


def _started_by_hand(task: Task | None) -> bool:
    """Tell whether someone ran or retried the task, and so waits to hear of it."""
    return task is not None and (task.trigger is Trigger.RUN or task.times_retried > 0)
