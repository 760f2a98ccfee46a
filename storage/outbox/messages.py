"""Posting, routing and acknowledging the outbox's messages."""

from collections.abc import Collection

from peewee import fn

from storage.db.signals import announce
from storage.db.table import update_row
from storage.messages import MessageBody, MessageKind, Reason, ServiceAlert
from storage.models import Job
from storage.outbox.models import (
    ALERTS,
    NOT_FOLDED,
    TROUBLE,
    UNSETTLED,
    Delivery,
    Incident,
    Message,
    Withheld,
)
from storage.states import NEVER

_UNROUTED = Message.routed == False  # noqa: E712


def draft(body: MessageBody, now: float) -> Message:
    """Return a message that is not stored, for when the database cannot be reached."""
    return Message(kind=body.kind.value, data=vars(body), created_at=now)


def post(body: MessageBody, now: float, job_id: int | None = None, task_id: int | None = None) -> Message:
    """Store a message, which is sent once the open transaction has been committed."""
    announce("outbox")
    return Message.create(
        kind=body.kind.value, job_id=job_id, task_id=task_id, data=vars(body), created_at=now
    )


def post_all_clear(reason: Reason, now: float) -> None:
    """Tell the targets of alerts about cronbeat itself that an outage is over. It needs no `ack`."""
    acknowledge(post(ServiceAlert(reason, all_clear=True), now), "cronbeat", now)


def hold(message: Message, until: float) -> None:
    """Set the time before which a message is not routed."""
    announce("outbox")
    update_row(message, held_until=until)


def mark_routed(message: Message) -> None:
    update_row(message, "NOT routed", routed=True)


def replace_body(message: Message, body: MessageBody) -> None:
    """Store what routing has added to a message, so that every try at sending it says the same."""
    update_row(message, f"kind = '{body.kind}'", data=vars(body))


def withhold(message: Message, why: Withheld) -> None:
    update_row(message, "routed", withheld=why)


def release(message: Message) -> None:
    """Record that a withheld message goes out after all."""
    update_row(message, "routed", withheld=None)


def acknowledge(message: Message, by: str, now: float) -> None:
    """Record who has seen the message. The first acknowledgement stands."""
    first = (Message.id == message.id) & Message.acked_at.is_null()
    Message.update(acked_at=now, acked_by=by).where(first).execute()


def acknowledge_trouble(job_id: int, by: str, now: float) -> None:
    """Acknowledge every alert of this job's trouble that nobody has acknowledged yet."""
    waiting = (Message.job_id == job_id) & Message.kind.in_(TROUBLE) & Message.acked_at.is_null()
    Message.update(acked_at=now, acked_by=by).where(waiting).execute()


def get(message_id: int | None) -> Message | None:
    return Message.fetch(message_id) if message_id else None


def job_of(row: Message | Incident | Delivery) -> Job | None:
    """Return the row's job, also a removed one, until that is pruned."""
    return Job.fetch(row.job_id) if row.job_id else None


def unrouted(most: int, now: float = NEVER) -> list[Message]:
    """Return the oldest messages that have not been routed, without those that are held past `now`."""
    return list(
        Message.select().where(_UNROUTED & (Message.held_until <= now)).order_by(Message.id).limit(most)
    )


def unrouted_of_job(job_id: int, kind: MessageKind) -> list[Message]:
    return list(Message.select().where(_UNROUTED & (Message.job_id == job_id) & (Message.kind == kind)))


def unsent_of_job(job_id: int, kinds: Collection[MessageKind]) -> list[Message]:
    """Return the job's messages of these kinds that are not routed, or are still on their way somewhere."""
    pending = Delivery.select(Delivery.message_id).where(UNSETTLED)
    unsent = Message.kind.in_(list(kinds)) & (_UNROUTED | Message.id.in_(pending))
    return list(Message.select().where((Message.job_id == job_id) & unsent))


def next_hold_end() -> float:
    """Return when the next message that is held may be routed."""
    held = _UNROUTED & (Message.held_until > 0)
    return float(Message.select(fn.MIN(Message.held_until)).where(held).scalar() or NEVER)


def last_hold_end(job_id: int, kind: MessageKind) -> float:
    """Return when the job's last message of this kind was let go after being held, or 0 if none was."""
    gone = ~_UNROUTED & (Message.job_id == job_id) & (Message.kind == kind)
    return float(Message.select(fn.MAX(Message.held_until)).where(gone).scalar() or 0)


def alerts(most: int, job_ids: Collection[int] | None = None, task_id: int | None = None) -> list[Message]:
    """Return the newest alerts first. Those that were folded into another are listed only for a task."""
    query = Message.select().where(Message.kind.in_(ALERTS)).order_by(Message.id.desc()).limit(most)
    query = query.where(Message.task_id == task_id if task_id else NOT_FOLDED)
    if job_ids is not None:
        query = query.where(Message.job_id.in_(list(job_ids)))
    return list(query)


def newest(
    kinds: Collection[MessageKind], *, job_id: int | None = None, task_id: int | None = None
) -> Message | None:
    """Return the newest message of these kinds, sent or not, among all or among a job's or a task's."""
    query = Message.select().where(Message.kind.in_(list(kinds))).order_by(Message.id.desc())
    if job_id:
        query = query.where(Message.job_id == job_id)
    if task_id:
        query = query.where(Message.task_id == task_id)
    return query.get_or_none()


def unacknowledged_service_alerts() -> list[Message]:
    """Return the alerts about cronbeat itself that still ask for a look, which test alerts never do."""
    waiting = Message.select().where((Message.kind == MessageKind.SERVICE) & Message.acked_at.is_null())
    return [message for message in waiting.order_by(Message.id) if not message.data.get("test")]


def is_current(alert: Message) -> bool:
    """Tell whether the alert is about a job's trouble, and people have not heard since that it is over."""
    later = (Message.job_id == alert.job_id) & (Message.id > alert.id)
    recovery = (Message.kind == MessageKind.RECOVERED) & NOT_FOLDED
    return alert.kind in TROUBLE and not Message.select().where(later & recovery).exists()
