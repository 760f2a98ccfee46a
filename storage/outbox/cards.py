"""The progress cards of long tasks."""

from peewee import fn

from storage.db.table import update_row
from storage.models import Task
from storage.outbox.models import Card


def add(task: Task, chat: str, now: float) -> None:
    Card.create(task_id=task.id, chat=chat, due_at=now, updated_at=now)


def note_call(card: Card, receipt: str | None, next_at: float, now: float) -> None:
    """Count a call that posted or edited the card, or tried to, and set the time of the next."""
    update_row(card, receipt=receipt, calls=card.calls + 1, due_at=next_at, updated_at=now)


def remove(card: Card) -> None:
    Card.delete().where(Card.id == card.id).execute()


def count_in(chat: str) -> int:
    return int(Card.select().where(Card.chat == chat).count())


def due(now: float) -> list[Card]:
    """Return the cards whose time has come, and those whose task has ended."""
    running = Task.select(Task.id).where((Task.id == Card.task_id) & Task.finished_at.is_null())
    return list(Card.select().where((Card.due_at <= now) | ~fn.EXISTS(running)))


def tasks_without(started_before: float) -> list[Task]:
    """Return the tasks that have been at work since before a time, and have no card."""
    at_work = Task.finished_at.is_null() & Task.started_at.is_null(False) & Task.waiting_why.is_null()
    long = (Task.opened_at < started_before) & (Task.started_at < started_before)
    return list(Task.select().where(at_work & long & Task.id.not_in(Card.select(Card.task_id))))
