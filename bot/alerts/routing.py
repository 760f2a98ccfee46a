"""Gives each message its deliveries. It reads and writes rows only, and words nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from bot.alerts import digest, escalation, folding, questions, targets, timing
from bot.channel_registry import is_personal_wechat
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.log import log_bug
from storage.db import database
from storage.db.errors import Unavailable
from storage.messages import DigestDue, JobAlert, MessageKind, Recovered, ServiceAlert
from storage.models import Job
from storage.outbox import deliveries, incidents, messages, snoozes, subscriptions
from storage.outbox.models import ALERTS, QUESTIONS, TROUBLE, Incident, Message, Snooze, Topic

ROUTED_AT_ONCE = 100  # messages in one transaction
_TOPICS: dict[str, Topic] = {
    **dict.fromkeys(TROUBLE, Topic.TROUBLE),
    MessageKind.RECOVERED: Topic.RECOVERED,
    MessageKind.SERVICE: Topic.SERVICE,
    MessageKind.UNUSUAL: Topic.NOTICE,  # so it waits out the quiet hours
    MessageKind.ENDED: Topic.NOTICE,
    MessageKind.NOTICE: Topic.NOTICE,
}


def next_timer() -> float:
    """Return when a deferred, snoozed or held message, or an escalation step, is next due."""
    return min(incidents.next_due(), snoozes.next_due(), messages.next_hold_end())


class RoutedMessage(NamedTuple):
    message: Message
    as_of: float  # when it was posted or, if it was snoozed, when it was to come back


@dataclass
class _Isolation:
    failed: bool = False  # the block raised, and its changes were undone


@contextmanager
def _isolated(bug: str, **about: int) -> Iterator[_Isolation]:
    """Undo and log what a bug or an unreadable row breaks, so that it costs no other message."""
    isolation = _Isolation()
    try:
        with database.transaction():
            yield isolation
    except Unavailable:
        raise
    except Exception:
        log_bug(bug, **about)
        isolation.failed = True


@dataclass
class Router:
    """One round of routing: `prepare` does the slow reading, and `route` then runs in a transaction."""

    settings: Settings
    catalog: Catalog
    now: float
    _new: list[Message] = field(default_factory=list)
    _digests: dict[int, DigestDue] = field(default_factory=dict)  # by the message's ID
    _outgoing: list[RoutedMessage] = field(default_factory=list)

    def prepare(self) -> bool:
        """Read the new messages, and gather the figures of digests. Return whether any message is new."""
        self._new = messages.unrouted(ROUTED_AT_ONCE, self.now)
        for message in self._new:
            if message.kind == MessageKind.DIGEST and (job := messages.job_of(message)):
                try:
                    self._digests[message.id] = digest.gather(digest.covered_by(job, self.catalog), self.now)
                except (LookupError, TypeError, ValueError):
                    log_bug("a digest could not be gathered", message=message.id)
        return bool(self._new)

    def route(self) -> list[RoutedMessage]:
        """Route the new messages and all that is due, and return the messages that go out."""
        for prepared in self._new:
            message = messages.get(prepared.id)  # someone may have acknowledged it since
            if message and not message.routed:
                self._route_new(message)
        for snooze in snoozes.due(self.now):
            with _isolated("a snoozed message could not be routed", message=snooze.message_id) as isolation:
                self._end_snooze(snooze)
            if isolation.failed:
                snoozes.remove(snooze)
        for incident in incidents.due(self.now):
            with _isolated("an incident could not be followed up", job=incident.job_id) as isolation:
                self._follow_up(incident)
            if isolation.failed:
                incidents.end_escalation(incident, self.now)
                incidents.clear_deferred(incident.reload(), self.now)
        return self._outgoing

    def _route_new(self, message: Message) -> None:
        asking_job = messages.job_of(message) if message.kind in QUESTIONS else None
        if asking_job and questions.put_off(message, asking_job, self.settings, self.now):
            return
        messages.mark_routed(message)
        with _isolated("a message could not be routed", message=message.id) as isolation:
            job = messages.job_of(message)
            if not job or folding.admit(message, job, self.now):
                self._enqueue(message, job)
        if isolation.failed and message.kind in ALERTS:  # better one message too many than an alert lost
            for target in targets.for_alerts(None, self.settings, self.catalog):
                deliveries.add(message, target, Topic.SERVICE, self.now)

    def _follow_up(self, incident: Incident) -> None:
        job = messages.job_of(incident)
        if incident.escalate_at is not None and incident.escalate_at <= self.now:
            escalation.take_step(incident, job, self.settings, self.catalog, self.now)
        if incident.release_at is None or incident.release_at > self.now:
            return
        if message := folding.release(incident, job, self.now):
            self._enqueue(message, job)

    def _end_snooze(self, snooze: Snooze) -> None:
        """Send a snoozed message again, unless it has been dealt with. A mute puts it off until its end."""
        message = messages.get(snooze.message_id)
        job = messages.job_of(message) if message else None
        if job and job.muted_until > self.now:
            snoozes.postpone(snooze, job.muted_until, self.now)
            return
        snoozes.remove(snooze)
        if not message:
            return
        if message.kind not in ALERTS:
            for chat in [snooze.chat] if snooze.chat else targets.for_notices(job, self.catalog):
                deliveries.add(message, chat, Topic.CONTENT, self.now)  # asked for, so no quiet hours
            self._outgoing.append(RoutedMessage(message, snooze.due_at))
        elif self._needs_an_answer(message, job):
            escalation.remind(message, self.settings, self.now)
            if job and message.kind in TROUBLE and options_of(job, self.catalog).urgent:
                escalation.start(incidents.of_job(job.id), message, self.settings, self.now)
            self._outgoing.append(RoutedMessage(message, snooze.due_at))

    def _needs_an_answer(self, alert: Message, job: Job | None) -> bool:
        if alert.acked_at:
            return False
        if alert.kind not in TROUBLE:
            return True
        return job is not None and not job.is_removed and messages.is_current(alert)

    def _enqueue(self, message: Message, job: Job | None) -> None:
        """Queue a message that goes out for each of its targets, and keep its job's incident up to date."""
        body = message.body
        job_is_urgent = not job or options_of(job, self.catalog).urgent
        if job and isinstance(body, Recovered):
            recipients = list(incidents.of_job(job.id).targets)
        elif isinstance(body, ServiceAlert):
            everywhere = targets.for_alerts(job, self.settings, self.catalog)
            recipients = [target for target in everywhere if target != body.about]
        elif message.kind in ALERTS:
            recipients = targets.for_alerts(job, self.settings, self.catalog)
        else:
            recipients = targets.for_notices(job, self.catalog)
        if message.kind == MessageKind.QUESTIONS_REMINDER:
            # Personal WeChat takes too few messages to spend any on repeats.
            recipients = [target for target in recipients if not is_personal_wechat(target)]

        if job and message.kind in QUESTIONS:
            questions.plan_reminder(message, job, self.settings, self.now)
        if job and isinstance(body, DigestDue):
            messages.replace_body(message, self._digests[message.id])
            subscriptions.keep_digest_scope(job.id, digest.scope_of(job))
        if job and isinstance(body, JobAlert | Recovered):
            incident = incidents.of_job(job.id)
            folding.note_told(message, incident, recipients, self.now)
            if job_is_urgent and incident.alert_id == message.id and incident.escalate_at is None:
                escalation.start(incident, message, self.settings, self.now)

        topic = _TOPICS.get(message.kind, Topic.CONTENT)
        urgent = topic is Topic.SERVICE or (topic is Topic.TROUBLE and job_is_urgent)
        for target in recipients:
            timing.enqueue(message, target, topic, self.settings, self.now, urgent=urgent)
        self._outgoing.append(RoutedMessage(message, max(message.created_at, message.held_until)))
