"""The reminders and alerts that people asked to get again later."""

from peewee import fn

from storage.db.signals import announce
from storage.db.table import update_row
from storage.outbox.models import Message, Snooze
from storage.states import NEVER


def put(message: Message, chat: str | None, until: float, now: float) -> None:
    """Have the message sent again at a time, in place of any earlier such wish of this chat."""
    announce("outbox")
    same_chat = Snooze.chat.is_null() if chat is None else Snooze.chat == chat
    Snooze.delete().where((Snooze.message_id == message.id) & same_chat).execute()
    Snooze.create(message_id=message.id, chat=chat, created_at=now, due_at=until)


def postpone(snooze: Snooze, until: float, now: float) -> None:
    update_row(snooze, created_at=now, due_at=until)


def remove(snooze: Snooze) -> None:
    Snooze.delete().where(Snooze.id == snooze.id).execute()


def cancel(message: Message) -> None:
    Snooze.delete().where(Snooze.message_id == message.id).execute()


def end_of(message_id: int | None) -> float:
    """Return when a snoozed message comes back, or 0 if it is not snoozed."""
    return float(Snooze.select(fn.MAX(Snooze.due_at)).where(Snooze.message_id == message_id).scalar() or 0)


def due(now: float) -> list[Snooze]:
    return list(Snooze.select().where(Snooze.due_at <= now).order_by(Snooze.due_at, Snooze.id))


def next_due() -> float:
    return float(Snooze.select(fn.MIN(Snooze.due_at)).scalar() or NEVER)
