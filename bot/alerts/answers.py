"""What people do with an alert or a reminder: acknowledge it, snooze it, or deal with its cause.

Call these in a transaction.
"""

from scheduler.config import Catalog
from scheduler.lifecycle.one_offs import retire_if_over
from storage import jobs
from storage.models import Job, Task
from storage.outbox import deliveries, incidents, messages, snoozes
from storage.outbox.models import TROUBLE, Message
from storage.queries import progress


def acknowledge_job(job: Job, catalog: Catalog, by: str, now: float) -> None:
    """End the repeats and the escalation of a job's alerts, and retire the job if it was a one-off.

    A new cause, or the next night's failure, still alerts.
    """
    incident = incidents.of_job(job.id)
    incidents.acknowledge(incident, now)
    deferred = messages.get(incident.deferred_id)
    if deferred and deferred.kind in TROUBLE:
        incidents.clear_deferred(incident, now)
    messages.acknowledge_trouble(job.id, by, now)
    deliveries.drop_escalations(job.id, now)
    retire_if_over(job, catalog, now)


def acknowledge_message(message: Message, by: str, now: float) -> None:
    """Acknowledge one message that has no incident, such as a reminder, so that it does not come back."""
    messages.acknowledge(message, by, now)
    snoozes.cancel(message)


def after_ignore(task: Task, catalog: Catalog, by: str, now: float) -> None:
    """Stop asking for a human if the task's last failed item has just been ignored.

    The incident is closed without a word, and the job's next success is no recovery: nothing was mended.
    Trouble that a later task has reported stays open.
    """
    if progress.has_unignored_failures(task.id):
        return
    latest = messages.newest(TROUBLE, job_id=task.job_id)
    if latest and (latest.task_id or 0) > task.id:
        return
    job = jobs.by_id(task.job_id)
    acknowledge_job(job, catalog, by, now)
    incidents.close(incidents.of_job(job.id), now)
    jobs.set_alerting(job, False)


def snooze(message: Message, chat: str | None, until: float, now: float) -> None:
    """Have a reminder or an alert sent again at a time. Until then, the alert does not escalate."""
    if message.job_id and message.kind in TROUBLE:
        incidents.end_escalation(incidents.of_job(message.job_id), now)
        deliveries.drop_escalations(message.job_id, now)
    snoozes.put(message, chat, until, now)


def mute(job: Job, until: float, now: float, length: float | None = None) -> None:
    """Silence a job until a time, or with 0 end that. What an earlier mute deferred follows the new end."""
    incident = incidents.of_job(job.id)
    if incident.release_at == job.muted_until:
        incidents.move_release(incident, until, now)
    jobs.mute(job, until, length)
