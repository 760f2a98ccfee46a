"""The files that jobs with the schedule `on new files` have seen, and the task that each was given to."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from peewee import chunked

from storage import key_values
from storage.db import database
from storage.db.database import execute, marks
from storage.db.table import decode, encode
from storage.models import Arrival, Item, Job, Task
from storage.states import ArrivalState, ItemStatus

_AT_ONCE = 2000


class ArrivedFile(NamedTuple):
    """An arrival's row, less its job. A look reads many, and a tuple is quicker to make than a model."""

    path: str
    stamp: str
    state: ArrivalState = ArrivalState.NEW
    task_id: int | None = None
    rewrites: int = 0


def _select(job_id: int, rest: str, values: Sequence[object]) -> list[ArrivedFile]:
    query = f"SELECT path, stamp, state, task_id, rewrites FROM arrival WHERE job_id = ? AND {rest}"
    return [
        ArrivedFile(decode(path), stamp, ArrivalState(state), task_id, rewrites)
        for path, stamp, state, task_id, rewrites in execute(query, (job_id, *values)).fetchall()
    ]


def of_paths(job_id: int, paths: Iterable[str]) -> dict[str, ArrivedFile]:
    found: dict[str, ArrivedFile] = {}
    for some in chunked(map(encode, paths), _AT_ONCE):
        found |= {seen.path: seen for seen in _select(job_id, f"path IN ({marks(some)})", some)}
    return found


def page(job_id: int, after: str, state: ArrivalState | None = None) -> list[ArrivedFile]:
    """Return the job's next files in the order of their paths, of one state or of all."""
    if state is None:
        return _select(job_id, "path > ? ORDER BY path LIMIT ?", (encode(after), _AT_ONCE))
    return _select(
        job_id, "state = ? AND path > ? ORDER BY path LIMIT ?", (state.value, encode(after), _AT_ONCE)
    )


def has_new(job_id: int) -> bool:
    """Tell whether a job has a file that no task was given yet. An idle watcher asks this every second."""
    query = "SELECT 1 FROM arrival WHERE job_id = ? AND state = 'new' LIMIT 1"
    return execute(query, (job_id,)).fetchone() is not None


def count(job_id: int, state: ArrivalState | None = None) -> int:
    query = Arrival.select().where(Arrival.job_id == job_id)
    return int((query.where(Arrival.state == state) if state else query).count())


def put(job_id: int, files: Sequence[ArrivedFile]) -> None:
    """Store these files, in place of any rows with their paths."""
    forget(job_id, [seen.path for seen in files])
    rows = [
        (job_id, encode(seen.path), seen.stamp, seen.state.value, seen.task_id, seen.rewrites)
        for seen in files
    ]
    database.dialect().insert("arrival", "job_id, path, stamp, state, task_id, rewrites", rows)


def forget(job_id: int, paths: Iterable[str]) -> None:
    for some in chunked(map(encode, paths), _AT_ONCE):
        execute(f"DELETE FROM arrival WHERE job_id = ? AND path IN ({marks(some)})", (job_id, *some))


def renew_unstarted(task: Task) -> None:
    """Make new again the files that this task was given and never began."""
    pending = (Item.task_id == task.id) & (Item.status == ItemStatus.PENDING)
    unstarted = Item.select(Item.value).where(pending & (Item.attempt == 0))
    offered = (Arrival.job_id == task.job_id) & (Arrival.state == ArrivalState.OFFERED)
    Arrival.update(state=ArrivalState.NEW).where(offered & Arrival.path.in_(unstarted)).execute()


def content_in_open_tasks(job_id: int, fingerprints: Sequence[str]) -> set[str]:
    """Return those fingerprints that a task of the job is working on, or is asking people about."""
    unfinished = Item.fingerprint.in_(fingerprints) & Item.status.in_(
        [ItemStatus.PENDING, ItemStatus.RUNNING]
    )
    query = Item.select(Item.fingerprint).join(Task, on=Task.id == Item.task_id)
    query = query.where(unfinished & (Task.job_id == job_id) & Task.finished_at.is_null())
    return {item.fingerprint for item in query if item.fingerprint}


def tried(job_id: int, fingerprints: Sequence[str]) -> set[tuple[str, str]]:
    """Return the path and stamp of each file with such content that a task of the job has begun."""
    query = Item.select(Item.value, Item.stamp).join(Task, on=Task.id == Item.task_id)
    query = query.where(Item.fingerprint.in_(fingerprints) & (Item.attempt > 0) & (Task.job_id == job_id))
    return {(item.value, item.stamp) for item in query if item.stamp}


def prune() -> None:
    """Forget what was seen for the jobs whose rows are gone."""
    Arrival.delete().where(Arrival.job_id.not_in(Job.select(Job.id))).execute()


# How each folder is being watched, for `why` and `show` in any process.

_STATUS = "watching."


class WatchStatus(NamedTuple):
    polling: dict[str, object] | None = None  # the reason why the folder is polled, if it is
    problem: dict[str, object] | None = None  # the reason why it cannot be read, if it cannot
    alerted: bool = False  # of the problem


def status_of(job_id: int) -> WatchStatus:
    return WatchStatus(*key_values.get(f"{_STATUS}{job_id}", ()))


def set_status(job_id: int, status: WatchStatus) -> None:
    if status == WatchStatus():
        key_values.delete(f"{_STATUS}{job_id}")
    else:
        key_values.put(f"{_STATUS}{job_id}", list(status))
