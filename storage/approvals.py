"""The questions that `ask` steps have put to people, and who answered them."""

from collections.abc import Collection, Sequence
from typing import Any

from peewee import BigIntegerField, DoubleField, IntegerField, TextField, fn

from storage.db.database import execute
from storage.db.table import Id, Json, Raw, Table, boolean_column, enum_column, update_row
from storage.models import Item
from storage.states import ApprovalState


class Approval(Table):
    id = Id()
    job_id = BigIntegerField()
    task_id = BigIntegerField()
    item_id = BigIntegerField()
    number = IntegerField()  # the N of `approve ID N`; a task never uses one twice
    item = Raw()  # the item's value; empty if the question is about the whole task
    text = Raw()
    who = Json()  # the people who may answer; empty for admins and the members of the job's chats
    message_id = BigIntegerField(null=True)  # the message that asks it
    previews = Json(null=True)  # the folder names of its attachments
    reason = Json(null=True)  # if no step asks, but `unusual` holds the output: why
    alerted = boolean_column()  # this hold raised an alert
    state = enum_column(ApprovalState)
    asked_at = DoubleField()
    expires_at = DoubleField()
    closed_at = DoubleField(null=True)
    decided_by = TextField(null=True)


Approval.add_index(Approval.task_id, Approval.number, unique=True)
Approval.add_index(Approval.state, Approval.task_id, Approval.expires_at)
Approval.add_index(Approval.job_id, Approval.state, Approval.message_id)
Approval.add_index(Approval.job_id, Approval.state, Approval.item)
Approval.add_index(Approval.task_id, Approval.item_id, Approval.number)
IS_WAITING = Approval.state == ApprovalState.WAITING


def ask(job_id: int, item: Item, text: str, who: Sequence[str], now: float, expires_at: float) -> Approval:
    last = Approval.select(fn.MAX(Approval.number)).where(Approval.task_id == item.task_id).scalar()
    return Approval.create(
        job_id=job_id,
        task_id=item.task_id,
        item_id=item.id,
        number=(last or 0) + 1,
        item=item.value,
        text=text,
        who=list(who),
        state=ApprovalState.WAITING,
        asked_at=now,
        expires_at=expires_at,
    )


def note_message(approval: Approval, message_id: int, previews: Sequence[str]) -> None:
    update_row(approval, "state = 'waiting'", message_id=message_id, previews=list(previews))


def close(approval: Approval, state: ApprovalState, now: float, by: str | None = None) -> None:
    """End a question that waits. The first answer stands: a second raises IllegalMove."""
    update_row(approval, "state = 'waiting'", state=state, closed_at=now, decided_by=by)


def waiting(task_id: int | None = None, limit: int | None = None) -> list[Approval]:
    """Return the questions that wait for an answer, of one task or of all, oldest first."""
    query = Approval.select().where(IS_WAITING).order_by(Approval.task_id, Approval.number).limit(limit)
    return list(query if task_id is None else query.where(Approval.task_id == task_id))


def count_waiting(task_id: int | None = None) -> int:
    query = Approval.select().where(IS_WAITING)
    return int((query if task_id is None else query.where(Approval.task_id == task_id)).count())


def expired(task_id: int, now: float) -> list[Approval]:
    return list(
        Approval.select().where(IS_WAITING & (Approval.task_id == task_id) & (Approval.expires_at <= now))
    )


def of_task(task_id: int) -> list[Approval]:
    """Return all of a task's questions, answered or not, by their numbers."""
    return list(Approval.select().where(Approval.task_id == task_id).order_by(Approval.number))


def waiting_of_job(job_id: int) -> list[Approval]:
    return list(Approval.select().where(IS_WAITING & (Approval.job_id == job_id)).order_by(Approval.id))


def waiting_of_jobs(job_ids: Collection[int]) -> list[Approval]:
    """Return what `waiting` does, but only for these jobs."""
    found = Approval.select().where(IS_WAITING & Approval.job_id.in_(list(job_ids)))
    # With ORDER BY, the database would not use the index of jobs.
    return sorted(found, key=lambda each: (each.task_id, each.number))


def waiting_about_other_content(job_id: int, item: Item, asked_before: float) -> list[Approval]:
    """Return the waiting questions of `ask` steps about the same file, from when it had other content."""
    same_file = (Approval.job_id == job_id) & (Approval.item == item.value) & Approval.reason.is_null()
    outdated = (Approval.asked_at < asked_before) & (Item.fingerprint != item.fingerprint)
    query = Approval.select().join(Item, on=Item.id == Approval.item_id)
    return list(query.where(IS_WAITING & same_file & outdated))


def last_task_of_job(job_id: int) -> int | None:
    """Return the ID of the job's task that has asked last."""
    last = Approval.select().where(Approval.job_id == job_id).order_by(Approval.id.desc()).get_or_none()
    return last.task_id if last else None


def waiting_message_ids(job_id: int, most: int) -> set[int]:
    """Return the IDs of up to so many of the job's messages that have a question which still waits."""
    query = (
        "SELECT message_id FROM approval WHERE job_id = ? AND state = 'waiting' AND message_id > ?"
        " ORDER BY message_id LIMIT 1"
    )
    found = [0]
    while len(found) <= most and (row := execute(query, (job_id, found[-1])).fetchone()):
        found.append(row[0])
    return set(found[1:])


def any_waits_in_message(job_id: int, message_id: int) -> bool:
    asked_there = (Approval.job_id == job_id) & (Approval.message_id == message_id)
    return bool(Approval.select().where(IS_WAITING & asked_there).exists())


def task_waits_in_message(task_id: int, message_id: int) -> bool:
    """Tell whether one of this task's questions is among those that wait in a message."""
    asked_there = (Approval.task_id == task_id) & (Approval.message_id == message_id)
    return bool(Approval.select().where(IS_WAITING & asked_there).exists())


def of_message(job_id: int, message_id: int) -> list[Approval]:
    return list(Approval.select().where((Approval.job_id == job_id) & (Approval.message_id == message_id)))


def last_rejection(job_id: int, item: str) -> Approval | None:
    """Return the newest question about an item of this value that was rejected."""
    rejected = (Approval.job_id == job_id) & (Approval.state == ApprovalState.REJECTED)
    return (
        Approval.select().where(rejected & (Approval.item == item)).order_by(Approval.id.desc()).get_or_none()
    )


def mark_as_hold(approval: Approval, reason: dict[str, Any], *, alerted: bool) -> None:
    update_row(approval, "state = 'waiting'", reason=reason, alerted=alerted)


def holds_of_task(task_id: int) -> list[Approval]:
    return [approval for approval in of_task(task_id) if approval.reason]


def has_alerted_hold(job_id: int, task_id: int, asked_since: float) -> bool:
    """Tell whether the job has held output that has alerted and is unanswered, recent or of this task."""
    unanswered = IS_WAITING & (Approval.job_id == job_id) & Approval.alerted
    is_relevant = (Approval.asked_at >= asked_since) | (Approval.task_id == task_id)
    return bool(Approval.select().where(unanswered & is_relevant).exists())


def is_approved(task_id: int, item_id: int) -> bool:
    """Tell whether the last question about an item was answered with yes."""
    asked = Approval.select().where((Approval.task_id == task_id) & (Approval.item_id == item_id))
    last = asked.order_by(Approval.number.desc()).get_or_none()
    return last is not None and last.state is ApprovalState.APPROVED
