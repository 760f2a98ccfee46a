"""What commands read. Each query follows an index, so none slows down as the history grows."""

import json
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from peewee import Value, fn

from storage.db.database import dialect, execute
from storage.db.table import encode
from storage.models import Attempt, Item, Job, Task

_CHUNK = 5000  # values in one IN (…)
_loads = lru_cache(4096)(json.loads)


class Brief(NamedTuple):
    """Enough of a job to choose and order it. Ten thousand of these load in a tenth of the time of rows."""

    id: int
    name: str
    skill: str
    schedule: str
    paused_until: float
    ailing: bool  # it has alerted since its last success, or its last firing did not run
    chats_json: str
    options_json: str

    @property
    def chats(self) -> Any:
        return _loads(self.chats_json)

    @property
    def options(self) -> Any:
        return _loads(self.options_json)


def briefs(*, removed_too: bool = False) -> list[Brief]:
    query = (
        f"SELECT id, name, skill, schedule, {dialect().greatest}(paused_until, all_paused_until),"
        f" alerting OR consecutive_skips > 0, chats, options FROM job"
        f" {'' if removed_too else 'WHERE removed_at IS NULL'}"
        " ORDER BY id"
    )
    return list(map(Brief._make, execute(query).fetchall()))


def jobs_by_id(ids: Sequence[int]) -> dict[int, Job]:
    """In the order given."""
    chunks = (ids[start : start + _CHUNK] for start in range(0, len(ids), _CHUNK))
    found = {job.id: job for chunk in chunks for job in Job.select().where(Job.id.in_(chunk))}
    return {job_id: found[job_id] for job_id in ids}


def tasks_by_id(ids: Sequence[int]) -> list[Task]:
    """Newest first."""
    return list(Task.select().where(Task.id.in_(ids)).order_by(Task.id.desc()))


def newest_tasks(job_ids: Collection[int] | None, most: int, skip: int = 0) -> list[Task]:
    """Of these jobs, or of all. Asked job by job, since one query would sort all that they ever ran."""
    if job_ids is None:
        return list(Task.select().order_by(Task.id.desc()).limit(most).offset(skip))
    query = "SELECT id FROM task WHERE job_id = ? ORDER BY id DESC LIMIT ?"
    ids = sorted((row[0] for job in job_ids for row in execute(query, (job, skip + most))), reverse=True)
    return tasks_by_id(ids[skip : skip + most])


def current_tasks(job_ids: Sequence[int]) -> dict[int, Task]:
    """For each job its oldest open task, else its newest."""
    query = (
        "SELECT coalesce((SELECT min(id) FROM task WHERE job_id = job.id AND finished_at IS NULL),"
        f" (SELECT max(id) FROM task WHERE job_id = job.id)) FROM job WHERE id {dialect().in_list}"
    )
    ids = [row[0] for row in execute(query, (json.dumps(job_ids),)) if row[0]]
    return {task.job_id: task for task in tasks_by_id(ids)}


class Open(NamedTuple):
    job_id: int
    status: str
    tasks: int
    oldest: int


def open_tasks() -> list[Open]:
    query = (
        "SELECT job_id, status, count(*), min(id) FROM task WHERE finished_at IS NULL GROUP BY job_id, status"
    )
    return [Open(*row) for row in execute(query)]


def running_counts() -> dict[int, int]:
    """Items that a worker holds, by task."""
    query = "SELECT task_id FROM item WHERE worker IS NOT NULL AND stage = 'steps'"
    counts: dict[int, int] = {}
    for (task_id,) in execute(query):
        counts[task_id] = counts.get(task_id, 0) + 1
    return counts


def item_at(task_id: int, place: int) -> Item | None:
    return Item.get_or_none((Item.task_id == task_id) & (Item.failure_number == place))


def items_called(task_ids: Sequence[int], name: str) -> list[Item]:
    """By a whole value, or by the end of a path. Newest first."""
    ending = encode(f"/{name.lstrip('/')}")
    tail = fn.substr(Item.value, fn.length(Item.value) - len(ending) + 1)
    named = (Item.value == name) | (tail == Value(ending, converter=False, unpack=False))
    return list(Item.select().where(Item.task_id.in_(task_ids) & named).order_by(Item.id.desc()).limit(20))


def repeated(task_id: int, most: int) -> list[Item]:
    """Items that took more than one attempt."""
    return list(Item.select().where((Item.task_id == task_id) & (Item.attempt > 1)).limit(most))


def redone(task_id: int, earlier: Sequence[int]) -> list[tuple[Item, Item]]:
    """Some of a task's files that one of the earlier tasks had too, each with that task's item."""
    files = Item.select().where(Item.fingerprint.is_null(False) & Item.status.in_(["done", "failed"]))
    mine = {item.value: item for item in files.where(Item.task_id == task_id).limit(200)}
    before = files.where(Item.task_id.in_(earlier) & Item.value.in_(list(mine))).order_by(Item.id)
    return [(mine[value], item) for value, item in {item.value: item for item in before}.items()]


def original(fingerprint: str) -> Item | None:
    """The last item that processed this content."""
    done = (Item.fingerprint == fingerprint) & (Item.status == "done")
    return next(iter(Item.select().where(done).order_by(Item.id.desc()).limit(1)), None)


def anomaly_times(task_ids: Sequence[int]) -> list[float]:
    wanted = Attempt.task_id.in_(task_ids) & Attempt.reason.is_null(False)
    return [each.finished_at for each in Attempt.select(Attempt.finished_at).where(wanted).limit(5000)]


def attempts(task_id: int, item_id: int | None, most: int) -> list[tuple[Attempt, Item | None]]:
    """The last ones of a task, or of one of its items, oldest first. Anomalies get places before the rest."""
    mine = Attempt.select().where(Attempt.task_id == task_id).order_by(Attempt.id.desc()).limit(most)
    mine = mine.where(Attempt.item_id == item_id) if item_id else mine
    found = [*mine.where(Attempt.reason.is_null(False)), *mine.where(Attempt.reason.is_null())][:most]
    items = {item.id: item for item in Item.select().where(Item.id.in_([each.item_id for each in found]))}
    return [(each, items.get(each.item_id)) for each in sorted(found, key=lambda each: each.id)]
