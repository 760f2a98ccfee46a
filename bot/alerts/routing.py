"""Gives each message its deliveries: which targets, when, and whether whole or in a summary."""

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.alerts import digest, incidents, targets
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.fields import duration
from scheduler.log import log_bug
from storage import outbox, tasks
from storage.db import database
from storage.db.errors import Unavailable
from storage.models import Job
from storage.outbox import ALERTS, TROUBLE, Incident, Message

AT_ONCE = 100  # messages in one transaction
BURST_JOBS, BURST_SPAN = 5, 120  # a target hears of this many jobs one by one in this many seconds
GATHER, SUMMARY_GAP = 10, 60
BUZZ_GAP = 600  # jobs that fail together share one buzz
_TOPICS = dict.fromkeys(TROUBLE, "trouble") | {"recovered": "recovered", "service": "service"}
_TOPICS |= {"ended": "notice", "notice": "notice"}


def quiet_until(settings: Settings, now: float) -> float:
    """The end of the quiet hours, or `now` outside them."""
    if not settings.quiet_hours:
        return now
    start, end = map(time.fromisoformat, settings.quiet_hours.split("-"))
    local = datetime.fromtimestamp(now, ZoneInfo(settings.tz))
    after_start, before_end = start <= local.time(), local.time() < end
    if not ((after_start and before_end) if start < end else (after_start or before_end)):
        return now
    day = local.date() + timedelta(days=0 if before_end else 1)
    return datetime.combine(day, end, local.tzinfo).timestamp()


@dataclass
class Router:
    """One round, inside a transaction."""

    settings: Settings
    catalog: Catalog
    now: float
    told: list[Message] = field(default_factory=list)

    def run(self) -> list[Message]:
        """Returns the messages that go out."""
        for message in outbox.unrouted(AT_ONCE):
            message.change(routed=True)
            try:
                with database.transaction():
                    self._admit(message)
            except Unavailable:
                raise
            except Exception:  # better one message too many than an alert lost to a bug
                log_bug("a message could not be routed", message=message.id)
                for target in targets.for_alerts(None, self.settings, self.catalog):
                    if message.kind in ALERTS:
                        outbox.deliver(message, target, "service", self.now)
        for incident in outbox.due_incidents(self.now):
            try:
                with database.transaction():
                    self._attend(incident)
            except Unavailable:
                raise
            except Exception:
                log_bug("an incident could not be followed up", job=incident.job_id)
                incident.reload().change(release_at=None, escalate_at=None)
        return self.told

    def _admit(self, message: Message) -> None:
        job = outbox.job_of(message)
        if not job or incidents.admits(message, job, self.now):
            self._tell(message, job)

    def _attend(self, incident: Incident) -> None:
        job = outbox.job_of(incident)
        if incident.escalate_at is not None and incident.escalate_at <= self.now:
            self._escalate(incident, job)
        due = incident.release_at is not None and incident.release_at <= self.now
        if due and (message := incidents.release(incident, job, self.now)):
            self._tell(message, job)

    def _tell(self, message: Message, job: Job | None) -> None:
        urgent = not job or options_of(job, self.catalog).urgent
        incident = outbox.incident(job.id) if job and message.kind in (*TROUBLE, "recovered") else None
        if incident and message.kind == "recovered":
            wanted = list(incident.targets)
        elif message.kind in ALERTS:
            wanted = targets.for_alerts(job, self.settings, self.catalog)
        else:
            wanted = targets.for_notices(job, self.catalog)
        if job and message.kind == "digest":
            message.change(data=digest.gather(job, self.catalog, self.now))
        if incident:
            incidents.note_told(message, incident, wanted, self.now)
            if urgent and incident.alert_id == message.id and incident.escalate_at is None:
                incident.change(ladder_id=message.id)
                self._await_rung(incident, 0)
        wakes = message.kind == "service" or (urgent and message.kind in TROUBLE)
        for target in wanted:
            if target != message.data.get("about"):
                self._deliver(message, target, _TOPICS.get(message.kind, "words"), wakes)
        self.told.append(message)

    def _deliver(self, message: Message, target: str, topic: str, wakes: bool) -> None:
        if targets.is_machine(target):
            outbox.deliver(message, target, topic, self.now)
            return
        due, form = self.now if wakes else quiet_until(self.settings, self.now), "whole"
        if message.job_id and topic == "recovered":  # never ahead of the alert that it ends
            ahead = [each for each in outbox.pending_of(message.job_id) if each.topic == "trouble"]
            due = max([due, *(each.due_at for each in ahead if each.target == target)])
        if topic not in ("service", "words"):
            lately = outbox.recent(target, topic, self.now - BURST_SPAN, due + SUMMARY_GAP)
            heard = {each.job_id for each in lately if each.form != "summary"}
            last = max((each.due_at for each in lately if each.form == "summary"), default=0)
            if message.job_id not in heard and (len(heard) >= BURST_JOBS or last > due):
                due, form = last if last > due else max(due + GATHER, last + SUMMARY_GAP), "summary"
        outbox.deliver(message, target, topic, due, form=form)

    def _ladder(self) -> list[tuple[float, str]]:
        rungs = (rung.partition(":") for rung in self.settings.escalate)
        return sorted((duration(after), how) for how, _, after in rungs)

    def _await_rung(self, incident: Incident, rung: int) -> None:
        """After time spent down, the rungs keep their distance rather than come all at once."""
        afters = [0, *(after for after, _ in self._ladder())]
        at = self.now + afters[rung + 1] - afters[rung] if rung + 1 < len(afters) else None
        incident.change(rung=rung, escalate_at=at)

    def _escalate(self, incident: Incident, job: Job | None) -> None:
        alert, ladder = outbox.message(incident.ladder_id), self._ladder()
        if not (alert and job) or incident.rung >= len(ladder) or self._attended(alert, job):
            incident.change(escalate_at=None)
            return
        how = ladder[incident.rung][1]
        self._await_rung(incident, incident.rung + 1)
        arrived = [each for each in outbox.deliveries(alert.id) if each.state == "delivered"]
        if how == "remind":
            for target in dict.fromkeys(each.target for each in arrived):
                if not targets.is_machine(target):
                    self._deliver(alert, target, "remind", wakes=True)
            return
        last = next((e for e in reversed(arrived) if e.receipt and e.target.startswith("feishu:")), None)
        if last and not outbox.recent(last.target, how, self.now - BUZZ_GAP, self.now):
            outbox.deliver(alert, last.target, how, self.now, receipt=last.receipt)

    def _attended(self, alert: Message, job: Job) -> bool:
        """Whoever removed, paused or muted the job, or retried or cancelled the task, saw the alert."""
        task = tasks.by_id(alert.task_id) if alert.task_id else None
        touched = task and ((task.opened_at or 0) > alert.created_at or task.status == "cancelled")
        quiet = job.muted_until > self.now or not options_of(job, self.catalog).urgent
        return bool(touched or quiet or not job.key or job.pause_ends(self.now))
