"""Prunes the outbox, and repairs it after the clock was ahead."""

from storage.db.table import update_row
from storage.models import Job
from storage.outbox import attachments
from storage.outbox.models import (
    UNSETTLED,
    Card,
    Delivery,
    DeliveryState,
    DigestScope,
    Incident,
    Message,
    Snooze,
    Target,
)
from storage.states import NEVER


def prune(before: float) -> None:
    """Drop the messages from before a time, but not those that are snoozed or still on their way."""
    pending = Delivery.select(Delivery.message_id).where(UNSETTLED)
    needed = (
        Message.id.in_(Snooze.select(Snooze.message_id))
        | Message.id.in_(pending)
        | (Message.held_until > before)
    )
    old = (Message.created_at < before) & ~needed
    Delivery.delete().where(Delivery.message_id.in_(Message.select(Message.id).where(old))).execute()
    Message.delete().where(old).execute()
    attachments.prune()
    Incident.delete().where(Incident.job_id.not_in(Job.select(Job.id))).execute()
    DigestScope.delete().where(DigestScope.job_id.not_in(Job.select(Job.id))).execute()
    Target.delete().where(Target.name.not_in(Delivery.select(Delivery.target))).execute()


def pull_back(now: float, delivery_life: float) -> None:
    """Repair the rows that were written while the clock was ahead, so that nothing waits for that time.

    Such a row is dated later than `now`. Its waits keep their length, and count from now. Rows from before
    the fault are left alone, except for deliveries that the wrong time made look older than their life.
    """
    held_ahead = (Message.created_at > now) & (Message.held_until > 0)
    Message.update(held_until=Message.held_until - Message.created_at + now).where(held_ahead).execute()
    Message.update(created_at=now).where(Message.created_at > now).execute()

    settled_ahead = (Delivery.settled_at > now) & (Delivery.settled_at < NEVER)
    expired_early = Delivery.due_at.between(now - delivery_life, Delivery.settled_at - delivery_life)
    Delivery.update(state=DeliveryState.PENDING, settled_at=NEVER).where(
        settled_ahead & expired_early & (Delivery.state == DeliveryState.FAILED)
    ).execute()
    Delivery.update(settled_at=now).where(settled_ahead).execute()

    for table in (Delivery, Snooze):
        due_at = table.due_at - table.created_at + now
        table.update(due_at=due_at, created_at=now).where(table.created_at > now).execute()
    # A card's wait grows with its task's age, which was wrong too, so the card is due at once.
    Card.update(due_at=now, updated_at=now).where((Card.updated_at > now) & (Card.due_at < NEVER)).execute()
    for target in list(Target.select().where(Target.tried_at > now)):
        _pull_back_target(target, now)
    for incident in list(Incident.select().where(Incident.updated_at > now)):
        _pull_back_incident(incident, now)


def _pull_back_target(target: Target, now: float) -> None:
    ahead = target.tried_at - now
    update_row(
        target,
        tried_at=now,
        retry_at=max(target.retry_at - ahead, 0),
        paced_until=max(target.paced_until - ahead, 0),
        failing_since=_not_after(target.failing_since, now),
        reported_at=_not_after(target.reported_at, now),
    )


def _pull_back_incident(incident: Incident, now: float) -> None:
    ahead = incident.updated_at - now
    update_row(
        incident,
        updated_at=now,
        release_at=None if incident.release_at is None else incident.release_at - ahead,
        escalate_at=None if incident.escalate_at is None else incident.escalate_at - ahead,
        opened_at=_not_after(incident.opened_at, now),
        told_at=min(incident.told_at, now),
        causes={cause: min(at, now) for cause, at in incident.causes.items()},
        noticed={kind: min(at, now) for kind, at in incident.noticed.items()},
        recoveries=[min(at, now) for at in incident.recoveries],
    )


def _not_after(at: float | None, now: float) -> float | None:
    return None if at is None else min(at, now)
