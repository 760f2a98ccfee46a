"""Repeats an alert that nobody acknowledges, by the steps of CRONBEAT_ESCALATE."""

from typing import NamedTuple

from bot.alerts import timing
from bot.alerts.targets import TargetKind, kind_of
from bot.channel_registry import can_buzz, is_personal_wechat
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.fields import duration
from storage import tasks
from storage.models import Job
from storage.outbox import deliveries, incidents, messages
from storage.outbox.models import Delivery, DeliveryState, Incident, Message, Topic
from storage.states import TaskStatus

BUZZ_GAP = 600  # jobs that fail together share one buzz


class EscalationStep(NamedTuple):
    after: float  # seconds from the alert
    topic: Topic


def start(incident: Incident, alert: Message, settings: Settings, now: float) -> None:
    """Schedule the first step for an alert that goes out now."""
    _schedule(incident, alert, _steps(settings), 0, now)


def first_reminder(settings: Settings) -> float | None:
    """Return the seconds after which an alert is first repeated, if it ever is."""
    return next((step.after for step in _steps(settings) if step.topic is Topic.REMIND), None)


def take_step(incident: Incident, job: Job | None, settings: Settings, catalog: Catalog, now: float) -> None:
    """Take the step that is due and schedule the next, or end the escalation if someone has reacted."""
    alert, steps, index = messages.get(incident.escalating_id), _steps(settings), incident.escalation_step
    if not alert or not job or index >= len(steps) or _someone_has_reacted(alert, job, catalog, now):
        incidents.end_escalation(incident, now)
        return
    _schedule(incident, alert, steps, index + 1, now)
    if steps[index].topic is Topic.REMIND:
        remind(alert, settings, now, asked_for=False)
    else:
        _buzz(alert, steps[index].topic, now)


def remind(alert: Message, settings: Settings, now: float, *, asked_for: bool = True) -> None:
    """Queue the alert again for each target that it reached, unless that target is a program.

    Personal WeChat takes so few messages that it gets only a repeat which someone asked for.
    """
    for target in dict.fromkeys(each.target for each in _delivered_copies(alert)):
        if kind_of(target) is not TargetKind.PROGRAM and (asked_for or not is_personal_wechat(target)):
            timing.enqueue(alert, target, Topic.REMIND, settings, now, urgent=True)


def _buzz(alert: Message, topic: Topic, now: float) -> None:
    """Buzz on the newest copy of the alert in a chat whose service can do that."""
    copies = [each for each in _delivered_copies(alert) if each.receipt and can_buzz(each.target)]
    if copies and not deliveries.recent(copies[-1].target, topic, now - BUZZ_GAP, now):
        deliveries.add(alert, copies[-1].target, topic, now, receipt=copies[-1].receipt)


def _delivered_copies(alert: Message) -> list[Delivery]:
    return [each for each in deliveries.deliveries_of(alert.id) if each.state is DeliveryState.DELIVERED]


def _steps(settings: Settings) -> list[EscalationStep]:
    written = (step.partition(":") for step in settings.escalate)
    return sorted(EscalationStep(duration(after), Topic(how)) for how, _, after in written)


def _schedule(
    incident: Incident, alert: Message, steps: list[EscalationStep], index: int, now: float
) -> None:
    """Store when the escalation step at `index` is due, or that none is left.

    Its wait counts from the step before, so that after downtime the steps do not all come at once.
    """
    at = None
    if index < len(steps):
        previous = steps[index - 1].after if index else 0
        at = now + steps[index].after - previous
    incidents.schedule_escalation(incident, alert, index, at, now)


def _someone_has_reacted(alert: Message, job: Job, catalog: Catalog, now: float) -> bool:
    """Tell whether the job is removed, paused, muted or not urgent, or the task was retried or cancelled."""
    if job.is_removed or job.pause_ends(now) or job.muted_until > now or not options_of(job, catalog).urgent:
        return True
    task = tasks.by_id(alert.task_id) if alert.task_id else None
    if not task:
        return False
    retried_since = task.times_retried > 0 and (task.opened_at or 0) > alert.created_at
    return retried_since or task.status is TaskStatus.CANCELLED
