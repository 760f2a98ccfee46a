"""What people must be told. A row is written in the transaction that makes it true, and sent afterwards."""

from collections.abc import Collection
from typing import Any

from peewee import BigIntegerField, DoubleField, TextField, fn

from storage.db.signals import announce
from storage.db.table import Id, Json, Table, boolean_column, counter_column, seconds_column
from storage.messages import MessageBody
from storage.models import Job, Task
from storage.states import NEVER

ALERTS = ("anomalies", "failed", "silent", "recovered", "service")
TROUBLE = ALERTS[:3]  # those that open an incident
BUZZES = ("app", "sms", "phone")
RUNGS = ("remind", *BUZZES)


class Message(Table):
    """An alert or a notice. Its data, by kind:

    anomalies, failed, silent   batch, item, last_heartbeat, reason, anomalies, and `known` if that file has
                                failed in an earlier task too
    recovered                   nothing: a job that had alerted has succeeded
    service                     reason; `about`, a target that must not get it; `test`
    ended                       status, reason, seconds, alerted, total, done, skipped, failed, pending
    say, output                 text
    notice                      reason
    digest                      nothing

    Routing adds `folded`, the number of alerts that this one also stands for, and a digest's figures.
    """

    id = Id()
    kind = TextField()
    job_id = BigIntegerField(null=True, index=True)
    task_id = BigIntegerField(null=True, index=True)
    data = Json()
    created_at = DoubleField()
    routed = boolean_column()
    withheld = TextField(null=True)  # why it was not sent: folded or muted
    acked_at = DoubleField(null=True)
    acked_by = TextField(null=True)

    @property
    def label(self) -> str:
        return f"A{self.id}"


Message.add_index(Message.routed, Message.id)


class Incident(Table):
    """What people have been told about a job's trouble."""

    job_id = BigIntegerField(primary_key=True)
    opened_at = DoubleField(null=True)  # null while, as far as people know, the job is well
    told_at = seconds_column()
    alert_id = BigIntegerField(null=True)  # the last one that went out whole
    causes = Json(default=dict)  # kind of cause, to when it last alerted
    targets = Json(default=list)  # where its alerts went
    acked = boolean_column()
    folded = counter_column()
    held_id = BigIntegerField(null=True)  # the newest folded message, which goes out at `release_at`
    release_at = DoubleField(null=True, index=True)
    ladder_id = BigIntegerField(null=True)  # the alert that escalates, and its next rung
    rung = counter_column()
    escalate_at = DoubleField(null=True, index=True)
    recoveries = Json(default=list)  # the last few times, which show flapping
    noticed = Json(default=dict)  # kind of notice, to when one last went out


class Delivery(Table):
    """One message on its way to one target."""

    id = Id()
    message_id = BigIntegerField(index=True)
    job_id = BigIntegerField(null=True)
    target = TextField()  # a chat, or the name that stands for a URL
    topic = TextField()  # trouble, recovered, service, notice, words, test, or one of RUNGS
    form = TextField(default="whole")  # or summary
    minimal = boolean_column()
    state = TextField(default="pending")  # then delivered, failed or dropped
    due_at = DoubleField()
    settled_at = DoubleField(default=NEVER, index=True)
    tries = counter_column()
    why = Json(null=True)
    receipt = TextField(null=True)  # the chat service's ID of the message


class Target(Table):
    """How a chat or a URL has been answering."""

    name = TextField(primary_key=True)
    failures = counter_column()  # in a row
    failing_since = DoubleField(null=True)
    why = Json(null=True)
    retry_at = seconds_column()  # our backoff, which a new message or a start-up cuts short
    paced_until = seconds_column()  # its own rate limit, which nothing does
    reported_at = DoubleField(null=True)


class Card(Table):
    """The progress card of a long task in one chat."""

    id = Id()
    task_id = BigIntegerField(index=True)
    chat = TextField()
    receipt = TextField(null=True)
    calls = counter_column()
    due_at = DoubleField()


_PENDING = Delivery.settled_at >= NEVER
_UNFOLDED = Message.withheld.is_null() | (Message.withheld != "folded")


def post(body: MessageBody, now: float, job_id: int | None = None, task_id: int | None = None) -> Message:
    """Store a message, which is sent once the open transaction has been committed."""
    announce("outbox")
    return Message.create(
        kind=body.kind.value, job_id=job_id, task_id=task_id, data=vars(body), created_at=now
    )


def prune(before: float) -> None:
    old = Message.select(Message.id).where(Message.created_at < before)
    Delivery.delete().where(Delivery.message_id.in_(old)).execute()
    Message.delete().where(Message.created_at < before).execute()
    Incident.delete().where(Incident.job_id.not_in(Job.select(Job.id))).execute()
    Target.delete().where(Target.name.not_in(Delivery.select(Delivery.target))).execute()


def message(message_id: int | None) -> Message | None:
    return Message.get_or_none(Message.id == message_id)


def unrouted(most: int) -> list[Message]:
    return list(Message.select().where(Message.routed == False).order_by(Message.id).limit(most))  # noqa: E712


def alerts(most: int, job_ids: Collection[int] | None = None, task_id: int | None = None) -> list[Message]:
    """Newest first, without those that were folded into another."""
    query = Message.select().where(Message.kind.in_(ALERTS)).order_by(Message.id.desc()).limit(most)
    query = query.where(Message.task_id == task_id if task_id else _UNFOLDED)
    return list(query if job_ids is None else query.where(Message.job_id.in_(list(job_ids))))


def incident(job_id: int) -> Incident:
    return Incident.get_or_none(Incident.job_id == job_id) or Incident.create(job_id=job_id)


def open_incidents() -> list[Incident]:
    live = Job.select(Job.id).where(Job.key.is_null(False))
    return list(Incident.select().where(Incident.opened_at.is_null(False) & Incident.job_id.in_(live)))


def due_incidents(now: float) -> list[Incident]:
    return list(Incident.select().where((Incident.release_at <= now) | (Incident.escalate_at <= now)))


def next_timer() -> float:
    """When an incident next needs a look."""
    timers = (Incident.release_at, Incident.escalate_at)
    return float(min(Incident.select(fn.COALESCE(fn.MIN(timer), NEVER)).scalar() for timer in timers))


def deliver(what: Message, to: str, topic: str, due_at: float, **values: Any) -> Delivery:
    Target.update(retry_at=0).where((Target.name == to) & (Target.retry_at > 0)).execute()
    values.setdefault("job_id", what.job_id)
    return Delivery.create(message_id=what.id, target=to, topic=topic, due_at=due_at, **values)


def deliveries(message_id: int | None) -> list[Delivery]:
    return list(Delivery.select().where(Delivery.message_id == message_id).order_by(Delivery.id))


def recent(to: str, topic: str, since: float, due_by: float) -> list[Delivery]:
    """Those that are pending or were settled since then. Of a summary, only its last."""
    mine = (Delivery.target == to) & (Delivery.topic == topic) & (Delivery.due_at <= due_by)
    query = Delivery.select().where((Delivery.settled_at > since) & mine).order_by(Delivery.id.desc())
    summary = Delivery.form == "summary"
    return [*query.where(~summary).limit(200), *query.where(summary).limit(1)]


def paid_buzzes(since: float) -> int:
    made = Delivery.topic.in_(["sms", "phone"]) & (Delivery.tries > 0)
    return int(Delivery.select().where((Delivery.settled_at > since) & made).count())


def pending_of(job_id: int) -> list[Delivery]:
    return list(Delivery.select().where(_PENDING & (Delivery.job_id == job_id)))


def due(to: str, now: float, most: int) -> list[Delivery]:
    """Oldest first, but what steps say comes last, so that no pile of it hides an alert."""
    query = Delivery.select().where(_PENDING & (Delivery.target == to) & (Delivery.due_at <= now))
    return list(query.order_by(Delivery.topic == "words", Delivery.id).limit(most))


def waiting() -> dict[str, tuple[float, float]]:
    """For each target with something pending: since when that is due, and when the target may be tried."""
    first = (
        Delivery.select(Delivery.target, fn.MIN(Delivery.due_at)).where(_PENDING).group_by(Delivery.target)
    )
    dues: dict[str, float] = dict(first.tuples().execute())
    rests = {
        t.name: max(t.retry_at, t.paced_until) for t in Target.select().where(Target.name.in_(list(dues)))
    }
    return {name: (due_at, max(due_at, rests.get(name, 0))) for name, due_at in dues.items()}


def expire(before: float, now: float, why: dict[str, Any]) -> None:
    stale = _PENDING & (Delivery.due_at <= before)
    Delivery.update(why=why).where(stale & Delivery.why.is_null()).execute()
    Delivery.update(state="failed", settled_at=now).where(stale).execute()


def hurry_summaries(until: float, now: float) -> None:
    gathering = _PENDING & (Delivery.form == "summary") & Delivery.due_at.between(now, until)
    Delivery.update(due_at=now).where(gathering).execute()


def target(name: str) -> Target:
    return Target.get_or_none(Target.name == name) or Target.create(name=name)


def failing_targets() -> list[Target]:
    return list(Target.select().where(Target.failing_since.is_null(False)).order_by(Target.name))


def end_backoffs() -> None:
    announce("outbox")
    Target.update(retry_at=0).where(Target.retry_at > 0).execute()


def next_turn(now: float) -> float:
    """When the first target that only keeps its pace may take what is due."""
    wanted = Delivery.select(Delivery.target).where(_PENDING & (Delivery.due_at <= now))
    paced = Target.name.in_(wanted) & (Target.paced_until > now) & (Target.retry_at <= now)
    return float(Target.select(fn.MIN(Target.paced_until)).where(paced).scalar() or NEVER)


def job_of(row: Message | Incident | Delivery) -> Job | None:
    return Job.get_or_none(Job.id == row.job_id) if row.job_id else None


def day_of_tasks(since: float) -> list[tuple[int, str, int, int]]:
    """For each job and status: how many firings ended so, and how many items they did."""
    sums = Task.select(Task.job_id, Task.status, fn.SUM(Task.more_firings + 1), fn.SUM(Task.done))
    rows = sums.where(Task.finished_at >= since).group_by(Task.job_id, Task.status).tuples().execute()
    return [(job_id, status, int(firings), int(items)) for job_id, status, firings, items in rows]


def is_current(alert: Message) -> bool:
    """It tells of a job's trouble, and people have not been told since that the job is well."""
    later = (Message.job_id == alert.job_id) & (Message.id > alert.id) & (Message.kind == "recovered")
    return alert.kind in TROUBLE and not Message.select().where(later & _UNFOLDED).exists()


def without_card(opened_before: float) -> list[Task]:
    """Tasks at work since before then."""
    at_work = Task.finished_at.is_null() & Task.started_at.is_null(False) & Task.waiting_why.is_null()
    long = (Task.opened_at < opened_before) & (Task.started_at < opened_before)
    return list(Task.select().where(at_work & long & Task.id.not_in(Card.select(Card.task_id))))


def cards_in(chat: str) -> int:
    return int(Card.select().where(Card.chat == chat).count())


def due_cards(now: float) -> list[Card]:
    """Those whose time has come, and those whose task has ended."""
    running = Task.select(Task.id).where((Task.id == Card.task_id) & Task.finished_at.is_null())
    return list(Card.select().where((Card.due_at <= now) | ~fn.EXISTS(running)))
