"""What commands read. Each query follows an index, so none slows down as the history grows."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from peewee import Expression, Value, chunked, fn

from storage.db.database import dialect, execute
from storage.db.table import encode
from storage.models import Attempt, Item, Job, Task
from storage.states import ItemStatus, Stage, TaskStatus

_CHUNK = 5000  # values in one IN (…)
_loads = lru_cache(4096)(json.loads)

Period = tuple[float, float]  # from its start, up to its end


class JobSummary(NamedTuple):
    """Enough of a job to filter and sort it. These load in a tenth of the time that whole rows take."""

    id: int
    name: str
    skill: str
    schedule: str
    paused_until: float
    in_trouble: bool  # it has alerted since its last success, or its last firing did not run
    chats_json: str
    options_json: str

    @property
    def chats(self) -> Any:
        return _loads(self.chats_json)

    @property
    def options(self) -> Any:
        return _loads(self.options_json)


def job_summaries(*, removed_too: bool = False, chat: str | None = None) -> list[JobSummary]:
    """Return every job, or those that name a chat themselves, oldest first.

    It is raw SQL because most commands from a chat start with it.
    """
    source, values = "job", []
    if chat is not None:
        source, values = "job JOIN job_chat ON id = job_id AND chat = ?", [encode(chat)]
    query = (
        f"SELECT id, name, skill, schedule, {dialect().greatest}(paused_until, all_paused_until),"
        f" alerting OR consecutive_skips > 0, chats, options FROM {source}"
        f" {'' if removed_too else 'WHERE removed_at IS NULL'}"
        " ORDER BY id"
    )
    return list(map(JobSummary._make, execute(query, values).fetchall()))


def newest_job_ids(skills: Sequence[str], most: int) -> list[int]:
    """Return the IDs of the newest live jobs of these skills, oldest first."""
    query = "SELECT id FROM job WHERE skill = ? AND removed_at IS NULL ORDER BY id DESC LIMIT ?"
    return sorted(row[0] for skill in skills for row in execute(query, (skill, most)).fetchall())[-most:]


def jobs_by_id(ids: Sequence[int]) -> dict[int, Job]:
    """Return these jobs by their IDs, in the order given."""
    found = {job.id: job for chunk in chunked(ids, _CHUNK) for job in Job.select().where(Job.id.in_(chunk))}
    return {job_id: found[job_id] for job_id in ids}


def tasks_by_id(ids: Sequence[int]) -> list[Task]:
    """Return these tasks, newest first."""
    found = [task for chunk in chunked(ids, _CHUNK) for task in Task.select().where(Task.id.in_(chunk))]
    return sorted(found, key=lambda task: task.id, reverse=True)


def newest_tasks(
    job_ids: Collection[int] | None,
    most: int,
    skip: int = 0,
    *,
    statuses: Collection[TaskStatus] | None = None,
    period: Period | None = None,
) -> list[Task]:
    """Return the newest tasks of these jobs, or of all, that have one of the statuses and touch the period.

    Jobs are asked one by one, since one query would sort all that they ever ran.
    """
    query = _tasks_where(statuses, period).order_by(Task.id.desc())
    if job_ids is None:
        return list(query.limit(most).offset(skip))
    newest_ids = query.select(Task.id).limit(skip + most)
    ids = [task.id for job_id in job_ids for task in newest_ids.where(Task.job_id == job_id)]
    return tasks_by_id(sorted(ids, reverse=True)[skip : skip + most])


def jobs_with_tasks(period: Period, statuses: Collection[TaskStatus] | None = None) -> set[int]:
    """Return the IDs of the jobs that have a task in the period, with one of the statuses."""
    return {task.job_id for task in _tasks_where(statuses, period).select(Task.job_id).distinct()}


def _tasks_where(statuses: Collection[TaskStatus] | None, period: Period | None) -> Any:
    query = Task.select()
    if statuses:
        query = query.where(Task.status.in_(list(statuses)))
    if period:
        start, end = period
        query = query.where(
            ((Task.finished_at >= start) | Task.finished_at.is_null()) & (Task.scheduled_at < end)
        )
    return query


def current_tasks(job_ids: Sequence[int]) -> dict[int, Task]:
    """Return for each job its oldest open task, or else its newest."""
    of_the_job = Task.job_id == Job.id
    oldest_open = Task.select(fn.min(Task.id)).where(of_the_job & Task.finished_at.is_null())
    newest = Task.select(fn.max(Task.id)).where(of_the_job)
    ids: list[int] = []
    for chunk in chunked(job_ids, _CHUNK):
        query = Job.select(fn.coalesce(oldest_open, newest)).where(Job.id.in_(chunk))
        ids += filter(None, query.scalars())
    return {task.job_id: task for task in tasks_by_id(ids)}


class OpenTasks(NamedTuple):
    """The open tasks of one job that have one status."""

    job_id: int
    status: TaskStatus
    tasks: int
    oldest: int


def open_tasks(job_ids: Collection[int] | None = None) -> list[OpenTasks]:
    """Count the open tasks of these jobs, or of all."""
    query: Any = Task.select(Task.job_id, Task.status, fn.count(Task.id), fn.min(Task.id))
    if job_ids is not None:
        query = query.where(Task.job_id.in_(list(job_ids)))
    rows = query.where(Task.finished_at.is_null()).group_by(Task.job_id, Task.status).tuples()
    return [OpenTasks(*row) for row in rows]


def running_counts() -> dict[int, int]:
    """Return how many items workers hold, by task."""
    held = Item.select(Item.task_id).where(Item.worker.is_null(False) & (Item.stage == Stage.STEPS))
    return Counter(item.task_id for item in held)


def item_by_failure_number(task_id: int, failure_number: int) -> Item | None:
    return Item.get_or_none((Item.task_id == task_id) & (Item.failure_number == failure_number))


def items_named(task_ids: Sequence[int], name: str) -> list[Item]:
    """Return the items whose value is this name, or a path that ends with it, newest first."""
    ending = encode(f"/{name.lstrip('/')}")
    tail = fn.substr(Item.value, fn.length(Item.value) - len(ending) + 1)
    named = (Item.value == name) | (tail == Value(ending, converter=False, unpack=False))
    return _newest_items(task_ids, named)


def items_with_values(task_ids: Sequence[int], values: Sequence[str]) -> list[Item]:
    return _newest_items(task_ids, Item.value.in_(values))


def item_values(task_ids: Sequence[int], most: int) -> set[str]:
    """Return the values of some of these tasks' items: those that have failed, and then the newest."""
    order = Item.failure_number.is_null(), Item.id.desc()
    chosen = Item.select(Item.value).where(Item.task_id.in_(task_ids)).order_by(*order).limit(most)
    return {item.value for item in chosen}


def _newest_items(task_ids: Sequence[int], wanted: Expression) -> list[Item]:
    return list(Item.select().where(Item.task_id.in_(task_ids) & wanted).order_by(Item.id.desc()).limit(20))


def items_with_several_attempts(task_id: int, most: int) -> list[Item]:
    """Return some of the task's items that took more than one attempt."""
    return list(Item.select().where((Item.task_id == task_id) & (Item.attempt > 1)).limit(most))


def files_also_in(task_id: int, earlier: Sequence[int]) -> list[tuple[Item, Item]]:
    """Return some of a task's files that one of the earlier tasks had too, with that task's item."""
    files = Item.select().where(
        Item.fingerprint.is_null(False) & Item.status.in_([ItemStatus.DONE, ItemStatus.FAILED])
    )
    mine = {item.value: item for item in files.where(Item.task_id == task_id).limit(200)}
    before = files.where(Item.task_id.in_(earlier) & Item.value.in_(list(mine))).order_by(Item.id)
    return [(mine[value], item) for value, item in {item.value: item for item in before}.items()]


def last_item_done_with(fingerprint: str) -> Item | None:
    """Return the last item that processed this content."""
    done = (Item.fingerprint == fingerprint) & (Item.status == ItemStatus.DONE)
    return Item.select().where(done).order_by(Item.id.desc()).get_or_none()


def anomaly_times(task_ids: Sequence[int]) -> list[float]:
    wanted = Attempt.task_id.in_(task_ids) & Attempt.reason.is_null(False)
    return [each.finished_at for each in Attempt.select(Attempt.finished_at).where(wanted).limit(5000)]


def attempts(task_id: int, item_id: int | None, most: int) -> list[tuple[Attempt, Item | None]]:
    """Return the last attempts of a task or one of its items, oldest first. Anomalies are preferred."""
    mine = Attempt.select().where(Attempt.task_id == task_id).order_by(Attempt.id.desc()).limit(most)
    mine = mine.where(Attempt.item_id == item_id) if item_id else mine
    found = [*mine.where(Attempt.reason.is_null(False)), *mine.where(Attempt.reason.is_null())][:most]
    return with_items(sorted(found, key=lambda each: each.id))


def with_items(found: Sequence[Attempt]) -> list[tuple[Attempt, Item | None]]:
    """Pair each attempt with its item. A monitor's ping has none."""
    items = {item.id: item for item in Item.select().where(Item.id.in_([each.item_id for each in found]))}
    return [(each, items.get(each.item_id)) for each in found]
