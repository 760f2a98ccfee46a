"""The dashboard's lists of a task's items, attempts, results and questions, each read a page at a time."""

from enum import StrEnum
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from peewee import Function, Value, fn

from storage.approvals import IS_WAITING, Approval
from storage.db.database import db, dialect
from storage.db.table import encode
from storage.models import Attempt, Item, OutputName, Task
from storage.queries.history import with_items
from storage.queries.progress import RETRYING
from storage.states import ApprovalState, ItemStatus


class Window(NamedTuple):
    """The part of a list that one page shows."""

    skip: int
    most: int


class ItemFilter(StrEnum):
    ALL = "all"
    FAILED = "failed"  # given up, or waiting for another attempt
    RUNNING = "running"
    PENDING = "pending"
    DONE = "done"
    SKIPPED = "skipped"


# Both statuses are named first, so that the index passes over the items that are done.
_FAILED = Item.status.in_([ItemStatus.FAILED, ItemStatus.PENDING]) & (
    (Item.status == ItemStatus.FAILED) | RETRYING
)
_CLOSED = [state for state in ApprovalState if state is not ApprovalState.WAITING]


def count_items(task_id: int, wanted: ItemFilter) -> int:
    return int(_item_ids(task_id, wanted).count())


def item_ids(task_id: int, wanted: ItemFilter, window: Window) -> list[int]:
    """Return the IDs of some of a task's counted items, in their order. This reads only the index."""
    return list(_in_window(_item_ids(task_id, wanted).order_by(Item.number), window).scalars())


def search_items(task_id: int, wanted: ItemFilter, piece: str) -> list[int]:
    """Return the IDs of all the items whose value holds this text, as it is or all in one letter case.

    Values are stored as bytes, which the databases cannot compare without regard to case.
    """
    spellings = [
        Value(encode(each), converter=False, unpack=False) for each in {piece, piece.lower(), piece.upper()}
    ]
    holds = reduce(or_, (Function(dialect().position, [Item.value, each]) > 0 for each in spellings))
    query = _item_ids(task_id, wanted).where(holds).order_by(Item.number)
    return [row[0] for row in db.execute(query)]


def _item_ids(task_id: int, wanted: ItemFilter) -> Any:
    query = Item.select(Item.id).where((Item.task_id == task_id) & (Item.number > 0))
    if wanted is ItemFilter.ALL:
        return query
    return query.where(_FAILED if wanted is ItemFilter.FAILED else Item.status == ItemStatus(wanted))


def failed_stages(task_id: int) -> list[Item]:
    """Return the items of `before`, the source and `after` that are given up or wait for another attempt."""
    return list(Item.select().where((Item.task_id == task_id) & (Item.number == 0) & _FAILED))


def item(task_id: int, item_id: int) -> Item | None:
    return Item.get_or_none((Item.id == item_id) & (Item.task_id == task_id))


def count_attempts(task_id: int, item_id: int | None = None, *, anomalies: bool = False) -> int:
    return int(_attempt_ids(task_id, item_id, anomalies).count())


def attempts(
    task_id: int, window: Window, item_id: int | None = None, *, anomalies: bool = False
) -> list[tuple[Attempt, Item | None]]:
    """Return the stored attempts of a task or of one item, newest first, each with its item."""
    ids = _in_window(_attempt_ids(task_id, item_id, anomalies).order_by(Attempt.id.desc()), window)
    found = Attempt.select().where(Attempt.id.in_([each.id for each in ids]))
    return with_items(list(found.order_by(Attempt.id.desc())))


def _attempt_ids(task_id: int, item_id: int | None, anomalies: bool) -> Any:
    query = Attempt.select(Attempt.id).where(Attempt.task_id == task_id)
    if item_id:
        query = query.where(Attempt.item_id == item_id)
    return query.where(Attempt.reason.is_null(False)) if anomalies else query


def count_results(task: Task, item_id: int | None = None) -> int:
    return int(_results(task, item_id).select(OutputName.path).count())


def results(task: Task, window: Window, item_id: int | None = None) -> list[OutputName]:
    """Return the files that a task or one item has published, by path."""
    return list(_in_window(_results(task, item_id).order_by(OutputName.path), window))


def without_unpublished(found: list[OutputName]) -> list[OutputName]:
    """Leave out the names that are only reserved, whose files are still to be renamed."""
    publishing = Item.id.in_([each.item_id for each in found]) & Item.publish.is_null(False)
    unfinished = {each.id for each in Item.select(Item.id).where(publishing)}
    return [each for each in found if each.item_id not in unfinished]


def result(task_id: int, path: str) -> OutputName | None:
    return OutputName.get_or_none((OutputName.path == path) & (OutputName.task_id == task_id))


def _results(task: Task, item_id: int | None) -> Any:
    of_job = (OutputName.job_id == task.job_id) & (OutputName.due_at == task.scheduled_at)
    query = OutputName.select().where(of_job & (OutputName.task_id == task.id))
    return query.where(OutputName.item_id == item_id) if item_id else query


def waiting_questions(task_id: int | None, window: Window) -> list[Approval]:
    """Return the questions that wait, of one task or of all, oldest first."""
    ids = Approval.select(Approval.id).where(IS_WAITING)
    if task_id:
        ids = ids.where(Approval.task_id == task_id)
    wanted = [each.id for each in _in_window(ids.order_by(Approval.id), window)]
    return list(Approval.select().where(Approval.id.in_(wanted)).order_by(Approval.id))


def waiting_numbers(task_id: int) -> tuple[int, int]:
    """Return the lowest and the highest number among a task's waiting questions. It must have one."""
    waiting = IS_WAITING & (Approval.task_id == task_id)
    # A task's numbers rise with the IDs, which the index has.
    query = Approval.select(fn.MIN(Approval.id), fn.MAX(Approval.id)).where(waiting)
    first, last = map(Approval.load, query.scalar(as_tuple=True))
    return first.number, last.number


def closed_questions(task_id: int, most: int, item_id: int | None = None) -> list[Approval]:
    """Return a task's questions that no longer wait, the last asked first."""
    closed = (Approval.task_id == task_id) & Approval.state.in_(_CLOSED)
    if item_id:
        closed &= Approval.item_id == item_id
    return list(Approval.select().where(closed).order_by(Approval.id.desc()).limit(most))


def question(task_id: int, number: int) -> Approval | None:
    """Return the question with this number, if it waits."""
    waiting = (Approval.task_id == task_id) & IS_WAITING
    return Approval.get_or_none(waiting & (Approval.number == number))


def questions_about(item: Item) -> list[Approval]:
    """Return the waiting questions about an item."""
    waiting = (Approval.task_id == item.task_id) & IS_WAITING
    return list(Approval.select().where(waiting & (Approval.item_id == item.id)))


def _in_window(query: Any, window: Window) -> Any:
    return query.offset(window.skip).limit(window.most)
