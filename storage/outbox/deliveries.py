"""Each message's way to each target, and how the targets answer.

A delivery is settled once. Someone may drop it, or stop waiting for it, while it is being sent, so each
function that settles one leaves alone those that are no longer pending.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from peewee import SQL, fn

from storage.db.database import execute
from storage.db.signals import announce
from storage.db.table import update_row
from storage.messages import MessageKind, Reason
from storage.outbox.models import (
    BUZZES,
    ESCALATIONS,
    IS_PENDING,
    NOTICES,
    OF_JOB,
    PAID_BUZZES,
    UNSETTLED,
    Card,
    Delivery,
    DeliveryForm,
    DeliveryState,
    Message,
    Target,
    Topic,
)
from storage.states import NEVER


class Queue(NamedTuple):
    """The pending deliveries of one target."""

    due_since: float
    next_try: float  # the same, or later if the target backs off or keeps a pace


def add(
    message: Message,
    target: str,
    topic: Topic,
    now: float,
    *,
    due_at: float | None = None,
    form: DeliveryForm = DeliveryForm.WHOLE,
    job_id: int | None = None,
    receipt: str | None = None,
) -> Delivery:
    """Queue a message for a target, and cut that target's backoff short.

    `job_id` is for a message that has no job, but goes to a job's own URL. `receipt` is for a buzz.
    """
    Target.update(retry_at=0).where((Target.name == target) & (Target.retry_at > 0)).execute()
    return Delivery.create(
        message_id=message.id,
        job_id=job_id or message.job_id,
        target=target,
        topic=topic,
        form=form,
        created_at=now,
        due_at=now if due_at is None else due_at,
        receipt=receipt,
    )


def mark_delivered(sent: Sequence[Delivery], form: DeliveryForm, receipt: str | None, now: float) -> None:
    """Record that the target accepted these, even if they were dropped meanwhile: people have them now."""
    delivered = {"state": DeliveryState.DELIVERED, "settled_at": now, "why": None}
    change = Delivery.update(tries=Delivery.tries + 1, form=form, receipt=receipt, **delivered)
    change.where(Delivery.id.in_([each.id for each in sent])).execute()


def keep_pending(sent: Sequence[Delivery], why: Reason, *, minimal: bool) -> None:
    """Count a try that failed, after which there will be another."""
    _count_try(sent, why=why, minimal=minimal)


def hold(sent: Sequence[Delivery], why: Reason, until: float) -> None:
    """Count a try that failed, and keep these for their chat's next answer."""
    _count_try(sent, why=why, held=True, due_at=until)


def end_hold(held: Delivery, now: float) -> None:
    """Make a held delivery due, so that it is sent as a message of its own."""
    announce("outbox")
    Delivery.update(held=False, due_at=now).where(UNSETTLED & (Delivery.id == held.id)).execute()


def give_up(sent: Sequence[Delivery], why: Reason, now: float) -> None:
    _count_try(sent, why=why, state=DeliveryState.FAILED, settled_at=now)


def give_up_waiting(message_id: int, why: Reason, now: float) -> None:
    """Give up those deliveries of a message that have no answer yet."""
    unanswered = UNSETTLED & (Delivery.message_id == message_id)
    Delivery.update(state=DeliveryState.FAILED, settled_at=now, why=why).where(unanswered).execute()


def expire(due_before: float, why: Reason, now: float) -> None:
    """Give up what has been due for too long. A delivery that has been refused keeps that reason."""
    stale = UNSETTLED & (Delivery.due_at <= due_before)
    Delivery.update(why=why).where(stale & Delivery.why.is_null()).execute()
    Delivery.update(state=DeliveryState.FAILED, settled_at=now).where(stale).execute()


def drop_escalations(job_id: int, now: float) -> None:
    """Drop the reminders and buzzes about this job's alerts that have not gone out."""
    unsent = _pending_of(job_id) & Delivery.topic.in_(ESCALATIONS)
    Delivery.update(state=DeliveryState.DROPPED, settled_at=now).where(unsent).execute()


def drop_message(message: Message, now: float) -> None:
    """Keep a message that is no longer true from going to any target that does not have it yet."""
    update_row(message, routed=True, held_until=0)
    unsent = UNSETTLED & (Delivery.message_id == message.id)
    Delivery.update(state=DeliveryState.DROPPED, settled_at=now).where(unsent).execute()


def make_summaries_due(due_by: float, now: float) -> None:
    """Make the summaries that are still gathering due at once."""
    pending = SQL(IS_PENDING) & Delivery.target.in_(list(queues()))  # so that the index of due times is used
    gathering = pending & (Delivery.form == DeliveryForm.SUMMARY) & Delivery.due_at.between(now, due_by)
    Delivery.update(due_at=now).where(gathering).execute()


def begin_buzz(buzz: Delivery, why: Reason, now: float, *, calls: bool) -> bool:
    """Settle a buzz as failed before it is made, so that no crash makes it ring twice.

    Returns False if it was no longer pending. `calls` says whether it counts as a try.
    """
    change = Delivery.update(state=DeliveryState.FAILED, settled_at=now, why=why, tries=1 if calls else 0)
    return bool(change.where(UNSETTLED & (Delivery.id == buzz.id)).execute())


def end_buzz(buzz: Delivery, why: Reason | None) -> None:
    """Record the answer to a buzz that `begin_buzz` has settled."""
    state = DeliveryState.FAILED if why else DeliveryState.DELIVERED
    update_row(buzz, f"state = '{DeliveryState.FAILED}'", state=state, why=why)


def _pending_of(job_id: int) -> Any:
    return SQL(IS_PENDING) & (SQL(OF_JOB) == job_id)


def _held_in(chat: str) -> Any:
    return UNSETTLED & (Delivery.target == chat) & Delivery.held


def _count_try(sent: Sequence[Delivery], **values: Any) -> None:
    still_pending = UNSETTLED & Delivery.id.in_([each.id for each in sent])
    Delivery.update(tries=Delivery.tries + 1, **values).where(still_pending).execute()


def deliveries_of(message_id: int) -> list[Delivery]:
    return list(Delivery.select().where(Delivery.message_id == message_id).order_by(Delivery.id))


def by_ids(ids: Sequence[int]) -> list[Delivery]:
    return list(Delivery.select().where(Delivery.id.in_(ids)).order_by(Delivery.id))


def held_for(chat: str, most: int) -> list[Delivery]:
    """Return the oldest deliveries that are held for a chat. Notices come last, so they hide no alert."""
    query = Delivery.select().where(_held_in(chat))
    return list(query.order_by(Delivery.topic.in_(NOTICES), Delivery.id).limit(most))


def count_held(chat: str) -> int:
    return int(Delivery.select().where(_held_in(chat)).count())


def recent(target: str, topic: Topic, since: float, due_by: float) -> list[Delivery]:
    """Return a target's deliveries that are pending or were settled since a time. Of summaries, the last."""
    mine = (Delivery.target == target) & (Delivery.topic == topic) & (Delivery.due_at <= due_by)
    query = Delivery.select().where((Delivery.settled_at > since) & mine)
    query = query.order_by(Delivery.settled_at.desc(), Delivery.id.desc())
    whole, summary = (Delivery.form == form for form in (DeliveryForm.WHOLE, DeliveryForm.SUMMARY))
    return [*query.where(whole).limit(200), *query.where(summary).limit(1)]


def count_paid_buzzes(since: float) -> int:
    made = Delivery.topic.in_(PAID_BUZZES) & (Delivery.tries > 0)
    return int(Delivery.select().where((Delivery.settled_at > since) & made).count())


def pending_of(job_id: int) -> list[Delivery]:
    return list(Delivery.select().where(_pending_of(job_id)))


def queues() -> dict[str, Queue]:
    """Return the queue of each target that has something pending. It takes one index look-up for each."""
    query = f"SELECT target, due_at FROM delivery WHERE {IS_PENDING} AND target > ? ORDER BY 1, 2 LIMIT 1"
    due_since: dict[str, float] = {}
    name = ""
    while row := execute(query, (name,)).fetchone():
        name = row[0]
        due_since[name] = row[1]
    rests_until = {
        target.name: max(target.retry_at, target.paced_until)
        for target in Target.select().where(Target.name.in_(list(due_since)))
    }
    return {name: Queue(at, max(at, rests_until.get(name, 0))) for name, at in due_since.items()}


def messages_by_receipt(chat: str, receipt: str) -> list[Message]:
    """Return what we posted to a chat under this receipt: one message, or all those of a summary."""
    posted = (Delivery.target == chat) & (Delivery.receipt == receipt) & Delivery.topic.not_in(BUZZES)
    ids = Delivery.select(Delivery.message_id).where(posted)
    return list(Message.select().where(Message.id.in_(ids)).order_by(Message.id))


def task_by_receipt(chat: str, receipt: str) -> int | None:
    """Return the ID of the task whose progress card has this receipt, while that card is kept up."""
    card = Card.get_or_none((Card.chat == chat) & (Card.receipt == receipt))
    return card.task_id if card else None


def latest_in_chat(chat: str, kinds: Collection[MessageKind], since: float = 0) -> Message | None:
    """Return the message of these kinds that reached a chat last. Test alerts do not count."""
    return next(iter(newest_in_chat(chat, kinds, since, most=1)), None)


def newest_in_chat(chat: str, kinds: Collection[MessageKind], since: float, *, most: int) -> list[Message]:
    """Return the messages of these kinds that reached a chat since a time, the last one first."""
    arrived = (Delivery.target == chat) & (Delivery.state == DeliveryState.DELIVERED)
    wanted = Message.kind.in_(list(kinds)) & Delivery.topic.not_in([Topic.TEST, *BUZZES])
    query = Message.select().join(Delivery, on=Delivery.message_id == Message.id)
    query = query.where(arrived & wanted & Delivery.settled_at.between(since, NEVER))
    return list(query.order_by(Delivery.settled_at.desc(), Delivery.id.desc()).limit(most))


def target(name: str) -> Target:
    """Return the target's row, and make it if there is none. Call it in a transaction."""
    return Target.fetch(name) or Target.create(name=name)


def failing_targets() -> list[Target]:
    return list(Target.select().where(Target.failing_since.is_null(False)).order_by(Target.name))


def pace(target: Target, seconds: float, now: float) -> None:
    """Record a try, after which the target's rate limit allows no other for so many seconds."""
    update_row(target, tried_at=now, paced_until=now + seconds if seconds else 0)


def note_acceptance(target: Target) -> None:
    update_row(target, failures=0, failing_since=None, why=None, retry_at=0)


def note_failure(target: Target, why: Reason, now: float, *, retry_at: float = 0) -> None:
    since = target.failing_since or now
    update_row(target, failures=target.failures + 1, failing_since=since, why=why, retry_at=retry_at)


def note_reported(target: Target, now: float) -> None:
    update_row(target, reported_at=now)


def end_backoffs(prefix: str = "") -> None:
    """Let the targets whose names start with this be tried at once."""
    announce("outbox")
    Target.update(retry_at=0).where((Target.retry_at > 0) & Target.name.startswith(prefix)).execute()


def next_paced_try(now: float) -> float:
    """Return when the first target that waits only for its rate limit may take what is due."""
    wanted = Delivery.select(Delivery.target).where(UNSETTLED & (Delivery.due_at <= now))
    paced = Target.name.in_(wanted) & (Target.paced_until > now) & (Target.retry_at <= now)
    return float(Target.select(fn.MIN(Target.paced_until)).where(paced).scalar() or NEVER)
