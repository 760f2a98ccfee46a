"""What the dashboard's overview, job page and job form read. These stay quick with thousands of jobs."""

from collections.abc import Collection
from typing import NamedTuple

from storage.conversations import KnownChat
from storage.db.database import dialect, execute
from storage.people import Change
from storage.queries.dashboard import Run
from storage.states import ItemStatus, TaskStatus

BAD_OUTCOMES = (TaskStatus.FAILED, TaskStatus.PARTIAL, TaskStatus.MISSED)


class JobState(NamedTuple):
    """Enough of a job to count, filter and sort it."""

    id: int
    name: str
    skill: str
    paused_until: float
    alerting: bool
    newest_status: str | None
    went_wrong: bool  # its last outcome is bad, and nobody has chosen to ignore that


def job_states() -> list[JobState]:
    """Return every job, oldest first. A task that is open, skipped or cancelled is no outcome."""
    outcomes = ", ".join(f"'{status}'" for status in (TaskStatus.SUCCEEDED, *BAD_OUTCOMES))
    failed_item = f"SELECT 1 FROM item WHERE item.task_id = task.id AND item.status = '{ItemStatus.FAILED}'"
    all_ignored = f"EXISTS ({failed_item}) AND NOT EXISTS ({failed_item} AND NOT item.ignored)"
    tasks, newest = "FROM task WHERE task.job_id = job.id", "ORDER BY task.id DESC LIMIT 1"
    query = (
        f"SELECT id, name, skill, {dialect().greatest}(paused_until, all_paused_until), alerting,"
        f" (SELECT status {tasks} {newest}),"
        f" (SELECT status <> '{TaskStatus.SUCCEEDED}' AND NOT ({all_ignored})"
        f"  {tasks} AND status IN ({outcomes}) {newest})"
        " FROM job WHERE removed_at IS NULL ORDER BY id"
    )
    return list(map(JobState._make, execute(query).fetchall()))


def ended_since(job_ids: Collection[int], since: float, most: int) -> list[Run]:
    """Return these jobs' tasks that ended since a time, the latest first."""
    if not job_ids:
        return []
    # `+ 0` keeps the database off the index by job, through which it would read their whole history.
    query = (
        f"SELECT {', '.join(Run._fields)} FROM task WHERE finished_at >= ?"
        f" AND job_id + 0 IN ({', '.join(map(str, job_ids))}) ORDER BY finished_at DESC LIMIT ?"
    )
    rows = execute(query, (since, most)).fetchall()
    return [Run(task_id, job_id, TaskStatus(status), *times) for task_id, job_id, status, *times in rows]


def known_chats() -> list[str]:
    """Return the chats that the bot has met, the most recently active first."""
    return [chat.id for chat in KnownChat.select(KnownChat.id).order_by(KnownChat.at.desc())]


def undoable_removals(since: float, most: int) -> list[Change]:
    """Return the removals since a time that have not been taken back, newest first."""
    query = Change.select().where((Change.at >= since) & (Change.verb == "remove"))
    return list(query.where(Change.before.is_null(False)).order_by(Change.at.desc()).limit(most))


def count_changed_by(act: str) -> int:
    """Return how many jobs one command changed."""
    return int(Change.select().where(Change.act == act).count())
