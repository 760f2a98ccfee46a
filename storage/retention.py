"""What the option `keep` needs: each job's published results, and the removals that are due or done.

A result is the files that one task published. A transaction asks for a removal, and a worker carries it out
later, so that it holds no lock and outlasts a crash.
"""

from typing import NamedTuple

from peewee import BigIntegerField, DoubleField, IntegerField, fn

from storage.db.database import execute
from storage.db.signals import announce
from storage.db.table import Id, Raw, Table, boolean_column, counter_column, decode, encode
from storage.models import Job, OutputName, Task

_REMEMBERED = 8 * 86400  # a finished removal, for `digest` and `why`


class ResultRemoval(Table):
    """A request to remove a job's older results, and then its outcome."""

    id = Id()
    job_id = BigIntegerField(index=True)
    task_id = BigIntegerField()  # the success that asked for it. Its result is the first of those that stay
    due_at = DoubleField()  # of that task
    keep = IntegerField()
    folder = Raw()  # the output folder
    is_batch = boolean_column()  # the size of its results follows their input
    spared_task_id = BigIntegerField(null=True)  # its result stays too, since the newer ones look emptied
    finished_at = DoubleField(null=True, index=True)
    files = counter_column()  # removed so far
    size = counter_column()

    class Meta:
        table_name = "removal"


class Result(NamedTuple):
    """One task's published files. They sort by due time, so that a backfill pushes out no newer ones."""

    due_at: float
    task_id: int


class PublishedFile(NamedTuple):
    path: str
    identity: str


def request(task: Task, keep: int, folder: str, *, is_batch: bool = False) -> None:
    ResultRemoval.create(
        job_id=task.job_id,
        task_id=task.id,
        due_at=task.scheduled_at,
        keep=keep,
        folder=folder,
        is_batch=is_batch,
    )
    announce("folders")


def next_request() -> ResultRemoval | None:
    return (
        ResultRemoval.select()
        .where(ResultRemoval.finished_at.is_null())
        .order_by(ResultRemoval.id)
        .get_or_none()
    )


def finish(removal: ResultRemoval, now: float, spared: Result | None) -> None:
    """Mark a removal done. One that removed and spared nothing leaves no row."""
    earlier = (ResultRemoval.job_id == removal.job_id) & ResultRemoval.spared_task_id.is_null(False)
    ResultRemoval.update(spared_task_id=None).where(earlier).execute()
    if not spared:
        ResultRemoval.delete().where((ResultRemoval.id == removal.id) & (ResultRemoval.files == 0)).execute()
    done = ResultRemoval.update(finished_at=now, spared_task_id=spared.task_id if spared else None)
    done.where(ResultRemoval.id == removal.id).execute()


def spared_task_id(job_id: int) -> int | None:
    """Return the task whose result the job's last removal left beyond `keep`, if there is one."""
    found = ResultRemoval.get_or_none(
        (ResultRemoval.job_id == job_id) & ResultRemoval.spared_task_id.is_null(False)
    )
    return found.spared_task_id if found else None


def result_before(job_id: int, result: Result) -> Result | None:
    query = (
        "SELECT due_at, task_id FROM output WHERE job_id = ? AND (due_at, task_id) < (?, ?)"
        " ORDER BY due_at DESC, task_id DESC LIMIT 1"
    )
    found = execute(query, (job_id, *result)).fetchone()
    return Result(*found) if found else None


def files_of(job_id: int, result: Result, after: str, most: int) -> list[PublishedFile]:
    """Return a result's next files by path. It has none while its task is open, as after `retry`."""
    query = (
        "SELECT path, identity FROM output WHERE job_id = ? AND due_at = ? AND task_id = ? AND path > ?"
        " AND NOT EXISTS (SELECT 1 FROM task WHERE task.id = output.task_id AND finished_at IS NULL)"
        " AND NOT EXISTS (SELECT 1 FROM item WHERE item.id = item_id AND publish IS NOT NULL)"
        " ORDER BY path LIMIT ?"
    )
    rows = execute(query, (job_id, *result, encode(after), most)).fetchall()
    return [PublishedFile(decode(path), identity) for path, identity in rows]


def still_names(file: PublishedFile) -> bool:
    """Tell whether no later item has reserved the file's name."""
    query = "SELECT 1 FROM output WHERE path = ? AND identity = ?"
    return execute(query, (encode(file.path), file.identity)).fetchone() is not None


def note_removed(removal: ResultRemoval, files: list[PublishedFile], size: int) -> None:
    for file in files:
        execute("DELETE FROM output WHERE path = ? AND identity = ?", (encode(file.path), file.identity))
    counts = ResultRemoval.update(files=ResultRemoval.files + len(files), size=ResultRemoval.size + size)
    counts.where(ResultRemoval.id == removal.id).execute()


def disown(files: list[PublishedFile]) -> None:
    """Take files out of their results, because someone has changed, moved or deleted them."""
    for file in files:
        same = (OutputName.path == file.path) & (OutputName.identity == file.identity)
        OutputName.update(job_id=None).where(same).execute()


def last_removal(job_id: int) -> ResultRemoval | None:
    removed = (ResultRemoval.job_id == job_id) & (ResultRemoval.files > 0)
    return ResultRemoval.select().where(removed).order_by(ResultRemoval.id.desc()).get_or_none()


def removed_since(since: float) -> dict[int, tuple[int, int]]:
    """Return for each job the number of files removed, and their size."""
    removed = (ResultRemoval.finished_at >= since) & (ResultRemoval.files > 0)
    sums = ResultRemoval.select(ResultRemoval.job_id, fn.SUM(ResultRemoval.files), fn.SUM(ResultRemoval.size))
    rows = sums.where(removed).group_by(ResultRemoval.job_id).tuples().execute()
    return {job_id: (int(files), int(size)) for job_id, files, size in rows}


def prune(now: float) -> None:
    is_orphan = ResultRemoval.job_id.not_in(Job.select(Job.id))
    ResultRemoval.delete().where((ResultRemoval.finished_at < now - _REMEMBERED) | is_orphan).execute()
