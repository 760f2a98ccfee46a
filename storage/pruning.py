"""Drops old history, a little to a commit. `forgetting.py` has fingerprints and published names."""

import re
import time
from collections.abc import Iterator

from peewee import fn

from storage import arrivals, items, job_chats, key_values, measurements, outbox, people, retention
from storage.approvals import Approval
from storage.db.database import read, transaction
from storage.models import KEY_LIFE, Attempt, Dependency, FormerName, Item, Job, KeyValue, Task, TaskInput

_AT_ONCE = 5000
_ABOUT_A_JOB = re.compile(r"(?:warned\.schedule\.|warned\.reading\.|watching\.|early_warning:)([0-9]+)")


def prune(now: float, age: float, records: int, output_bytes: int) -> None:
    excess = read(lambda: Task.select().count() + Item.select().count()) - records
    for ids in _finished(now, now - age):
        excess -= _drop(ids)
    for ids in _finished(now, now - 60, at_once=20) if excess > 0 else ():
        if (excess := excess - _drop(ids)) <= 0:
            break
    _trim_output(output_bytes)
    with transaction():
        outbox.prune(now - age)
        people.prune(now - age, now)
        long_gone = Job.removed_at < now - max(age, KEY_LIFE)
        unused = ~fn.EXISTS(Task.select(Task.id).where(Task.job_id == Job.id))
        Job.delete().where(long_gone & Job.key.is_null() & unused).execute()
        arrivals.prune()
        job_chats.prune()
        measurements.prune()
        retention.prune(now)
        Dependency.delete().where(Dependency.follower_id.not_in(Job.select(Job.id))).execute()
        FormerName.delete().where(
            (FormerName.job_id > 0) & FormerName.job_id.not_in(Job.select(Job.id))
        ).execute()
        _drop_values_of_pruned_jobs()


def _drop_values_of_pruned_jobs() -> None:
    for key in list(KeyValue.select(KeyValue.key).scalars()):
        about = _ABOUT_A_JOB.match(key)
        if about and not Job.fetch(int(about[1])):
            key_values.delete(key)


def _finished(now: float, before: float, at_once: int = 500) -> Iterator[list[int]]:
    """Yield lists of the IDs of tasks that ended before a time, oldest first.

    The caller must delete each list's tasks before it asks for the next.
    """
    free = Task.key.is_null() | (Task.created_at < now - KEY_LIFE)
    query = Task.select(Task.id).where((Task.finished_at < before) & free).order_by(Task.finished_at)
    while ids := read(lambda: [task.id for task in query.limit(at_once)]):
        yield ids


def _drop(ids: list[int]) -> int:
    """Delete ended tasks with all their rows, and return how many tasks and items went.

    Each commit checks again that they have ended, because `retry` can reopen a task.
    """
    ended = Task.select(Task.id).where(Task.id.in_(ids) & Task.finished_at.is_null(False))
    with transaction():
        for item in Item.select().where(Item.task_id.in_(ended) & Item.folder.is_null(False)):
            items.forget_progress(item)
    dropped = 0
    for table in (Attempt, Item):
        count = _AT_ONCE
        while count == _AT_ONCE:
            some = table.select(table.id).where(table.task_id.in_(ended)).limit(_AT_ONCE)
            with transaction():
                count = table.delete().where(table.id.in_(some)).execute()
            dropped += count if table is Item else 0
            time.sleep(0.01)  # other processes poll for the lock
    with transaction():
        Approval.delete().where(Approval.task_id.in_(ended)).execute()
        TaskInput.delete().where(TaskInput.task_id.in_(ended)).execute()
        return dropped + int(Task.delete().where(Task.id.in_(ended)).execute())


def _trim_output(most: int) -> None:
    """Past the size, the oldest attempts lose their output, and keep their reason."""
    size = fn.COALESCE(fn.LENGTH(Attempt.output), 0) + fn.COALESCE(fn.LENGTH(Attempt.stdout), 0)
    excess = int(read(Attempt.select(fn.SUM(size).coerce(False)).scalar) or 0) - most
    last = 0
    while excess > 0:
        oldest = Attempt.select(Attempt.id, size).where((Attempt.id > last) & (size > 0)).order_by(Attempt.id)
        first = last
        for attempt_id, length in read(oldest.limit(200).tuples().execute):
            if excess > 0:
                excess, last = excess - length, attempt_id
        if last == first:
            return
        with transaction():
            Attempt.update(output=None, stdout=None).where(Attempt.id.between(first + 1, last)).execute()
