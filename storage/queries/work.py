"""What a worker reads to choose its next work. Those in raw SQL run in every commit of a worker."""

from typing import NamedTuple

from peewee import SQL

from storage.db import database
from storage.db.database import execute
from storage.models import AWAITED, HAS_TURN, READY_GROUP, Task
from storage.states import TaskStatus, Trigger

_OPEN = Task.finished_at.is_null()


class ReadyTask(NamedTuple):
    """A task with items to claim."""

    id: int
    job_id: int
    skill: str
    concurrency: int | None
    skill_concurrency: int | None
    uses_resources: bool
    stage: str
    probe_at: float | None
    wake_at: float | None
    backfill_id: int | None
    ready_at: float
    awaited: str  # the resources that it waits for if it has nothing else to do, with spaces between them


_READY_COLUMNS = ", ".join([*ReadyTask._fields[:-1], AWAITED])
# A task whose timer has run out must be advanced first, as a window to avoid may have begun.
_READY = "ready_at IS NOT NULL AND coalesce(wake_at, 0) NOT BETWEEN 1 AND ?"


class ClaimedItem(NamedTuple):
    """A running item, on any worker."""

    id: int
    token: int
    worker: str
    task_id: int
    job_id: int
    skill: str
    cancelled: bool


class Downtime(NamedTuple):
    """What became of the due times that passed while no service was up."""

    missed: int
    caught_up: int
    job_ids: list[int]


def due_tasks(now: float, limit: int, job_id: int | None) -> list[int]:
    """Return the IDs of tasks whose `wake_at` has come, of one job or of all."""
    query = f"SELECT id FROM task WHERE wake_at <= ? {_of_job(job_id)} ORDER BY wake_at, id LIMIT ?"
    return [row[0] for row in execute(query, (now, limit))]


def next_wake(job_id: int | None) -> float | None:
    query = f"SELECT min(wake_at) FROM task WHERE wake_at IS NOT NULL {_of_job(job_id)}"
    wake_at = execute(query).fetchone()[0]
    return None if wake_at is None else float(wake_at)


def ready_tasks(now: float, job_id: int | None, most: int, group: str | None = None) -> list[ReadyTask]:
    """Return the tasks with items to claim, the one that has waited longest first.

    They may be limited to one job, and to one of the `ready_groups`.
    """
    in_group, values = ("", (now, most)) if group is None else (f"AND {READY_GROUP} = ?", (now, group, most))
    query = (
        f"SELECT {_READY_COLUMNS} FROM task WHERE {_READY} {_of_job(job_id)} {in_group}"
        " ORDER BY ready_at, id LIMIT ?"
    )
    return [ReadyTask(*row) for row in execute(query, values)]


def ready_groups() -> dict[str, ReadyTask]:
    """Return each group of ready tasks that are held back together, with one of its tasks.

    It takes one index look-up for each, however many tasks they have.
    """
    query = (
        f"SELECT {READY_GROUP}, {_READY_COLUMNS} FROM task WHERE ready_at IS NOT NULL AND {READY_GROUP} > ?"
        f" ORDER BY {READY_GROUP} LIMIT 1"
    )
    found, group = {}, ""
    while row := execute(query, (group,)).fetchone():
        group = row[0]
        found[group] = ReadyTask(*row[1:])
    return found


def first_ready_of_each_job(now: float, most: int, group: str) -> list[ReadyTask]:
    """Return the oldest ready tasks of each job in a group. It steps from job to job in the index."""
    in_group = f"FROM task WHERE ready_at IS NOT NULL AND {READY_GROUP} = ?"
    next_job = f"SELECT job_id {in_group} AND job_id > owner ORDER BY job_id LIMIT 1"
    first = f"SELECT id {in_group} AND job_id = owner AND {_READY} ORDER BY ready_at, id LIMIT ?"
    query = (
        "WITH RECURSIVE owners (owner) AS"
        f" (SELECT CAST(0 AS BIGINT) UNION ALL SELECT ({next_job}) FROM owners WHERE owner IS NOT NULL)"
        f" SELECT {_READY_COLUMNS} FROM owners CROSS JOIN task"
        f" WHERE id {database.dialect().one_of.format(first)}"
    )
    return [ReadyTask(*row) for row in execute(query, (group, group, now, most))]


def claimed_items() -> list[ClaimedItem]:
    query = (  # in two parts, or PostgreSQL may merge the two tables whole
        "WITH claimed AS MATERIALIZED (SELECT id, token, worker, task_id FROM item WHERE worker IS NOT NULL)"
        " SELECT claimed.id, token, worker, task_id, job_id, skill, cancel_reason IS NOT NULL"
        " FROM claimed JOIN task ON task.id = task_id"
    )
    return [ClaimedItem(*row) for row in execute(query)]


def tasks_with_turn() -> list[Task]:
    """Return the open tasks that do not wait for another of their job."""
    return list(Task.select().where(SQL(HAS_TURN)))


def tasks_without_wakeup() -> list[Task]:
    """Return the tasks that have their turn, but no timer, nothing to claim and nothing running."""
    query = (  # prebuilt, as an idle service keeps asking
        f"SELECT id FROM task WHERE {HAS_TURN} AND wake_at IS NULL AND ready_at IS NULL"
        " AND id NOT IN (SELECT task_id FROM item WHERE worker IS NOT NULL)"
    )
    return [Task.load(row[0]) for row in execute(query).fetchall()]


def downtime_since(since: float) -> Downtime:
    missed = list(Task.select().where((Task.finished_at >= since) & (Task.status == TaskStatus.MISSED)))
    late = list(Task.select(Task.job_id).where(_OPEN & (Task.trigger == Trigger.CATCHUP)))
    job_ids = sorted({task.job_id for task in missed + late})
    return Downtime(sum(task.more_firings + 1 for task in missed), len(late), job_ids)


def _of_job(job_id: int | None) -> str:
    return "" if job_id is None else f"AND job_id = {job_id:d}"
